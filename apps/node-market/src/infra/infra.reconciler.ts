import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import { watch, type Requeue } from '@ebbtide/controller-kit';
import { FINALIZER, Hosting, isUnchanged, removeFinalizer, requestFor } from '@ebbtide/hosting';
import {
  ComputeContracts,
  Infras,
  isDeleting,
  isHeld,
  LABELS,
  refOf,
  rentalUid,
  type Infra,
  type InfraSpec,
  type NodeClaim,
  type ObjectMeta,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { intervalByNodeCount } from '../reconcile-limits';
import { Rentals } from '../rentals/rentals';
import { NodeMarketSettings } from '../settings';
import { contractSpecOf, entryOf } from './entries';
import { isPublished, PUBLISHED } from './infra-record';

/** Gives each cluster's Infra one entry for each NodeClaim that holds a node, and each entry one ComputeContract. */
@Injectable()
export class InfraReconciler {
  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'infras',
      for: watch(rentals.infras, ({ spec }) => requestFor(spec.cluster)),
      watches: [
        watch(hosting.nodeClaims, ({ spec }) => requestFor(spec.cluster)),
        watch(rentals.contracts, ({ spec }) => requestFor(spec.cluster)),
        watch(hosting.clusters, (cluster) => requestFor(refOf(cluster))),
      ],
      reconcile: (id) => this.reconcile(id),
      minIntervalMs: intervalByNodeCount(hosting),
    });
  }

  private async reconcile(clusterId: string): Promise<Requeue> {
    const { api } = this.hosting;
    const infra = this.rentals.infraOf(clusterId);
    const cluster = infra && (await this.hosting.confirmCluster(infra.spec.cluster));
    const closing = infra !== undefined && isDeleting(infra);
    const claims = closing ? [] : this.hosting.nodeClaimsOf(clusterId).filter(isHeld);
    const wanted = new Set(claims.map(rentalUid));
    const contracts = this.rentals.contractsOf(clusterId);
    // An entry is removed only after its contract has ended, but its secrets are removed at once.
    const ending = (infra?.spec.entries ?? [])
      .filter(({ claimUid }) => !wanted.has(claimUid) && this.rentals.mayHaveGuest(claimUid))
      .map((entry) => ({ ...entry, secrets: undefined }));
    const entries = [...claims.map(entryOf), ...ending].sort((a, b) => (a.claimUid < b.claimUid ? -1 : 1));
    const owner = claims[0]?.spec ?? infra?.spec;

    // A contract whose NodeClaim no longer exists is left to AdoptionReconciler, unless the Infra is being deleted.
    const work = contracts
      .filter((contract) => !wanted.has(contract.metadata.name) && !isDeleting(contract))
      .filter(({ metadata }) => closing || !this.rentals.orphan(metadata.name))
      .map(({ metadata }) => api.delete(ComputeContracts, metadata));
    // The Infra's deletion does not wait for an overdue release, which would keep the cluster from renting any node.
    const releaseDeadlines = contracts
      .filter(({ status }) => !status.released)
      .map(({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') + this.settings.releaseTimeoutMs);
    const closesAt = Math.max(0, ...releaseDeadlines);
    if (closing) {
      if (closesAt <= this.clock.now()) work.push(removeFinalizer(api, Infras, infra));
    } else if (infra && (entries.length === 0 || !cluster || isDeleting(cluster))) {
      work.push(api.delete(Infras, infra.metadata));
    } else if (owner && entries.length > 0) {
      work.push(this.rent({ cluster: owner.cluster, account: owner.account, entries }, infra, claims));
    }
    await allOf(work);
    return closing && closesAt > this.clock.now() ? { at: closesAt } : undefined;
  }

  private async rent(spec: InfraSpec, infra: Infra | undefined, claims: NodeClaim[]): Promise<void> {
    const published = this.settings.publishInfra || (infra !== undefined && isPublished(infra));
    if (!infra || !isUnchanged(infra.spec, spec) || published !== isPublished(infra)) {
      const metadata = {
        ...this.metadata(spec, spec.cluster.id),
        finalizers: [FINALIZER, ...(published ? [PUBLISHED] : [])],
      };
      const { api } = this.hosting;
      const applied = await api.apply(Infras, { metadata, spec }, 'node-market');
      // Server-side apply keeps fields that another manager added, so a spec that still differs is replaced.
      this.rentals.infras.observe(
        isUnchanged(applied.spec, spec) ? applied : await api.replace(Infras, { ...applied, spec }),
      );
    }
    const missing = claims.filter(
      (claim) => !this.rentals.contractOf(rentalUid(claim)) && this.isStillHeld(claim),
    );
    await allOf(missing.map((claim) => this.openContract(claim)));
  }

  private isStillHeld({ metadata }: NodeClaim): boolean {
    const latest = this.hosting.nodeClaim(metadata.uid);
    return latest !== undefined && isHeld(latest);
  }

  private async openContract(claim: NodeClaim): Promise<void> {
    const contract = { metadata: this.metadata(claim.spec, rentalUid(claim)), spec: contractSpecOf(claim) };
    this.rentals.contracts.observe(await this.hosting.api.create(ComputeContracts, contract));
  }

  private metadata({ cluster }: Pick<InfraSpec, 'cluster'>, name: string): ObjectMeta {
    return {
      namespace: this.hosting.namespace,
      name,
      labels: { [LABELS.clusterId]: cluster.id },
      finalizers: [FINALIZER],
    };
  }
}
