import type { Informer } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { ComputeContracts, Infras, isDeleting, type ComputeContract, type Infra } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';

/** The watched Infras and contracts. They live in the operator's namespace, so that they outlast a home. */
@Injectable()
export class Rentals {
  readonly infras: Informer<Infra>;
  readonly contracts: Informer<ComputeContract>;
  readonly contractsOf: (clusterId: string) => ComputeContract[];

  constructor(private readonly hosting: Hosting) {
    this.infras = hosting.watch(Infras, { namespace: hosting.namespace });
    this.contracts = hosting.watch(ComputeContracts, { namespace: hosting.namespace });
    this.contractsOf = this.contracts.index(({ spec }) => spec.cluster.id);
  }

  /** An Infra is named by its cluster's id. */
  infraOf(clusterId: string): Infra | undefined {
    return this.infras.get(`${this.hosting.namespace}/${clusterId}`);
  }

  /** A contract is named by its claim's uid, so a claim can't have two. */
  contractOf(claimUid: string): ComputeContract | undefined {
    return this.contracts.get(`${this.hosting.namespace}/${claimUid}`);
  }

  /** The contract, if it stands and its claim is not there. */
  orphan(claimUid: string): ComputeContract | undefined {
    const contract = this.contractOf(claimUid);
    return contract && !isDeleting(contract) && !this.hosting.claim(claimUid) ? contract : undefined;
  }

  orphansOf(clusterId: string): ComputeContract[] {
    return this.contractsOf(clusterId).filter(({ metadata }) => this.orphan(metadata.name));
  }

  /** Whether the claim's own guest may still run. */
  mayHaveGuest(claimUid: string): boolean {
    const contract = this.contractOf(claimUid);
    return contract !== undefined && !contract.status.released;
  }

  has(clusterId: string, claimUid: string): boolean {
    const infra = this.infraOf(clusterId);
    // An Infra that is being deleted is no longer written, so its entries say nothing.
    const entries = infra && !isDeleting(infra) ? infra.spec.entries : [];
    return this.mayHaveGuest(claimUid) || entries.some((entry) => entry.claimUid === claimUid);
  }
}
