import { Clock } from '@ebbtide/clock';
import type { Informer } from '@ebbtide/controller-kit';
import { Hosting, isUnchanged } from '@ebbtide/hosting';
import {
  ComputeContracts,
  Infras,
  isDeleting,
  type ComputeContract,
  type ComputeContractStatus,
  type Infra,
  type Step,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { withStep } from '../steps';

/**
 * Caches the Infras and ComputeContracts. They are in the operator's namespace, so that they outlive an account's
 * namespace.
 */
@Injectable()
export class Rentals {
  readonly infras: Informer<Infra>;
  readonly contracts: Informer<ComputeContract>;
  readonly contractsOf: (clusterId: string) => ComputeContract[];

  constructor(
    private readonly hosting: Hosting,
    private readonly clock: Clock,
  ) {
    this.infras = hosting.watch(Infras, { namespace: hosting.namespace });
    this.contracts = hosting.watch(ComputeContracts, { namespace: hosting.namespace });
    this.contractsOf = this.contracts.index(({ spec }) => spec.cluster.id);
  }

  /** An Infra is named by its cluster's id. */
  infraOf(clusterId: string): Infra | undefined {
    return this.infras.get(`${this.hosting.namespace}/${clusterId}`);
  }

  /** A contract is named after its NodeClaim's uid, so a NodeClaim can't have two. */
  contractOf(claimUid: string): ComputeContract | undefined {
    return this.contracts.get(`${this.hosting.namespace}/${claimUid}`);
  }

  /** The contract with this name, if it is not being deleted and its NodeClaim no longer exists. */
  orphan(claimUid: string): ComputeContract | undefined {
    const contract = this.contractOf(claimUid);
    return contract && !isDeleting(contract) && !this.hosting.nodeClaim(claimUid) ? contract : undefined;
  }

  orphansOf(clusterId: string): ComputeContract[] {
    return this.contractsOf(clusterId).filter(({ metadata }) => this.orphan(metadata.name));
  }

  /** Whether the guest of this NodeClaim's contract may still be running. */
  mayHaveGuest(claimUid: string): boolean {
    const contract = this.contractOf(claimUid);
    return contract !== undefined && !contract.status.released;
  }

  has(clusterId: string, claimUid: string): boolean {
    const infra = this.infraOf(clusterId);
    // An Infra that is being deleted is no longer updated, so its entries are ignored.
    const entries = infra && !isDeleting(infra) ? infra.spec.entries : [];
    return this.mayHaveGuest(claimUid) || entries.some((entry) => entry.claimUid === claimUid);
  }

  /**
   * The only writer of ComputeContract statuses. It fails if the contract changed since it was read, so that nothing
   * acts on a decision that was not stored.
   */
  async recordStatus(
    contract: ComputeContract,
    change: Partial<ComputeContractStatus>,
    step?: Step['step'],
  ): Promise<ComputeContract> {
    const steps = step ? withStep(contract.status.steps, step, this.clock.now()) : contract.status.steps;
    const status = { ...contract.status, message: undefined, ...change, steps };
    if (isUnchanged(contract.status, status)) return contract;
    return this.contracts.observe(
      await this.hosting.api.replace(ComputeContracts, { ...contract, status }, 'status'),
    );
  }
}
