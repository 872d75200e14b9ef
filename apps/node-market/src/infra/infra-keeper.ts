import { WorkQueue } from '@ebbtide/controller-kit';
import { FINALIZER, Hosting, isUnchanged, removeFinalizer } from '@ebbtide/hosting';
import {
  ComputeContracts,
  Infras,
  isDeleting,
  isHeld,
  LABELS,
  type Infra,
  type InfraEntry,
  type InfraSpec,
  type ObjectMeta,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { entryOf } from './entries';
import { Rentals } from './rentals';

/** Keeps each cluster's Infra equal to its claims, and its contracts equal to its Infra. */
@Injectable()
export class InfraKeeper implements OnApplicationBootstrap {
  constructor(
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const queue = new WorkQueue('infras', this.log, (id) => this.reconcile(id));
    for (const informer of [this.hosting.claims, this.rentals.infras, this.rentals.contracts]) {
      informer.onChange(({ spec }) => queue.add(spec.cluster.id));
    }
  }

  private async reconcile(clusterId: string): Promise<undefined> {
    const { api } = this.hosting;
    const infra = this.rentals.infraOf(clusterId);
    const closing = infra !== undefined && isDeleting(infra);
    const claims = closing ? [] : this.hosting.claimsOf(clusterId).filter(isHeld);
    const wanted = new Set(claims.map(({ metadata }) => metadata.uid));
    // An entry is dropped only after its contract has ended.
    const ending =
      infra?.spec.entries.filter(
        ({ claimUid }) => !wanted.has(claimUid) && this.rentals.contractOf(claimUid),
      ) ?? [];
    const entries = [...claims.map(entryOf), ...ending].sort((a, b) => (a.claimUid < b.claimUid ? -1 : 1));
    const owner = claims[0]?.spec ?? infra?.spec;

    const work = this.rentals
      .contractsOf(clusterId)
      .filter((contract) => !wanted.has(contract.spec.claim.uid) && !isDeleting(contract))
      .map(({ metadata }) => api.delete(ComputeContracts, metadata));
    if (owner && entries.length > 0)
      work.push(this.rent({ cluster: owner.cluster, account: owner.account, entries }, infra, wanted));
    else if (infra)
      work.push(closing ? removeFinalizer(api, Infras, infra) : api.delete(Infras, infra.metadata));
    await allOf(work);
  }

  private async rent(spec: InfraSpec, infra: Infra | undefined, wanted: Set<string>): Promise<void> {
    if (!isUnchanged(infra?.spec, spec)) {
      const object = { metadata: this.metadata(spec, spec.cluster.id), spec };
      this.rentals.infras.observe(await this.hosting.api.apply(Infras, object, 'node-market'));
    }
    const missing = spec.entries.filter(
      ({ claimUid }) => wanted.has(claimUid) && !this.rentals.contractOf(claimUid),
    );
    await allOf(missing.map((entry) => this.openContract(spec, entry)));
  }

  private async openContract(
    infra: InfraSpec,
    { claimUid, node, contract, secrets }: InfraEntry,
  ): Promise<void> {
    const spec = {
      cluster: infra.cluster,
      account: infra.account,
      claim: { name: node.name, uid: claimUid },
      role: secrets.role,
      size: contract,
    };
    this.rentals.contracts.observe(
      await this.hosting.api.create(ComputeContracts, { metadata: this.metadata(infra, claimUid), spec }),
    );
  }

  private metadata({ cluster }: InfraSpec, name: string): ObjectMeta {
    return {
      namespace: this.hosting.namespace,
      name,
      labels: { [LABELS.clusterId]: cluster.id },
      finalizers: [FINALIZER],
    };
  }
}

/** Fails only after all has been tried, so that the next pass does not overlap this one. */
async function allOf(work: Promise<void>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}
