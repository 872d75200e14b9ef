import { WorkQueue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { isDeleting, NodeClaims } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { prune } from './pruning';

/** Keeps each cluster's record of ended claims within its bounds. */
@Injectable()
export class ClaimPruner implements OnApplicationBootstrap {
  constructor(
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const queue = new WorkQueue('pruning', this.log, async (clusterId) => {
      const { remove, next } = prune(this.hosting.claimsOf(clusterId), Date.now());
      await Promise.all(
        remove
          .filter((claim) => !isDeleting(claim))
          .map(({ metadata }) => this.hosting.api.delete(NodeClaims, metadata)),
      );
      return next === undefined ? undefined : { at: next };
    });
    this.hosting.claims.onChange(({ spec }) => queue.add(spec.cluster.id));
  }
}
