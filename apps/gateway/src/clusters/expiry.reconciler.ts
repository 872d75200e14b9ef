import { watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, requestFor } from '@ebbtide/hosting';
import { Clusters, isDeleting, refOf } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';

/** A TTL that ended this long before the start may come from a backup, after which its owner had moved it. */
const OVERDUE_MS = 10 * 60_000;
const OVERDUE_GRACE_MS = 60 * 60_000;

/** Deletes each cluster when its TTL ends. It reads only the Cluster, so it does not matter whether the cluster runs. */
@Injectable()
export class ExpiryReconciler {
  private readonly startedAt: number;

  constructor(
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {
    this.startedAt = hosting.clock.now();
    hosting.controller({
      name: 'cluster-expiry',
      for: watch(hosting.clusters, (cluster) => requestFor(refOf(cluster))),
      reconcile: (id) => this.reconcile(id),
    });
  }

  private async reconcile(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    if (!cluster?.spec.expiresAt || cluster.spec.protected || isDeleting(cluster)) return undefined;
    const { account, expiresAt } = cluster.spec;
    const at = Date.parse(expiresAt);
    if (Number.isNaN(at)) return undefined;
    if (this.hosting.clock.now() < at) return { at };
    const graceEnd = this.startedAt + OVERDUE_GRACE_MS;
    if (at < this.startedAt - OVERDUE_MS && this.hosting.clock.now() < graceEnd) {
      this.log.warn(
        { account, cluster: cluster.metadata.name, expiresAt, deletedAt: new Date(graceEnd).toISOString() },
        "A cluster's TTL ended while the installation was down, so its deletion is delayed",
      );
      return { at: graceEnd };
    }
    // If the owner has just moved the TTL or protected the cluster, this fails, and the next reconcile sees the change.
    await this.hosting.api.deleteUnchanged(Clusters, cluster.metadata);
    this.log.info(
      { account, cluster: cluster.metadata.name, expiresAt },
      'A cluster is deleted because its TTL ended',
    );
    return undefined;
  }
}
