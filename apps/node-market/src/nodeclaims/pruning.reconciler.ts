import { Clock } from '@ebbtide/clock';
import { every, watch } from '@ebbtide/controller-kit';
import { Hosting, requestFor } from '@ebbtide/hosting';
import { isDeleting, NodeClaims, type ClusterRef } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { intervalByNodeCount, MAX_CONCURRENT } from '../reconcile-limits';
import { prune } from './pruning';

const SWEEP_MS = 60_000;

/** Deletes a cluster's ended NodeClaims when they are too old or too many. */
@Injectable()
export class PruningReconciler {
  /** When each cluster's next NodeClaim will be old enough to delete. Most clusters sleep, so they share one timer. */
  private readonly due = new Map<string, { cluster: ClusterRef; at: number }>();

  constructor(
    private readonly hosting: Hosting,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'pruning',
      for: watch(hosting.nodeClaims, ({ spec }) => requestFor(spec.cluster)),
      watches: [
        every(SWEEP_MS, () =>
          [...this.due.values()].flatMap(({ cluster, at }) => (at <= clock.now() ? requestFor(cluster) : [])),
        ),
      ],
      reconcile: (id) => this.reconcile(id),
      maxConcurrent: MAX_CONCURRENT,
      minIntervalMs: intervalByNodeCount(hosting),
    });
  }

  private async reconcile(clusterId: string): Promise<undefined> {
    const claims = this.hosting.nodeClaimsOf(clusterId);
    const { remove, next } = prune(claims, this.clock.now());
    if (claims[0] && next) this.due.set(clusterId, { cluster: claims[0].spec.cluster, at: next });
    else this.due.delete(clusterId);
    await Promise.all(
      remove
        .filter((claim) => !isDeleting(claim))
        .map(({ metadata }) => this.hosting.api.delete(NodeClaims, metadata)),
    );
  }
}
