import { Hosting } from '@ebbtide/hosting';
import { isDeleting, NodeClaims, type ClusterRef } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { fewAtOnce, pacedByNodes } from '../sweeps';
import { prune } from './pruning';

const SWEEP_MS = 60_000;

/** Keeps each cluster's record of ended claims within its bounds. */
@Injectable()
export class ClaimPruner implements OnLeading {
  /** By cluster: when a claim will be old enough. One timer serves all, since most of them sleep. */
  private readonly due = new Map<string, { cluster: ClusterRef; at: number }>();

  constructor(private readonly hosting: Hosting) {}

  onLeading(): void {
    const queue = this.hosting.queue(
      'pruning',
      pacedByNodes(
        this.hosting,
        fewAtOnce((id) => this.prune(id)),
      ),
    );
    this.hosting.claims.onChange(({ spec }) => queue.addCluster(spec.cluster));
    setInterval(() => {
      for (const { cluster, at } of this.due.values()) if (at <= Date.now()) queue.addCluster(cluster);
    }, SWEEP_MS);
  }

  private async prune(clusterId: string): Promise<undefined> {
    const claims = this.hosting.claimsOf(clusterId);
    const { remove, next } = prune(claims, Date.now());
    if (claims[0] && next) this.due.set(clusterId, { cluster: claims[0].spec.cluster, at: next });
    else this.due.delete(clusterId);
    await Promise.all(
      remove
        .filter((claim) => !isDeleting(claim))
        .map(({ metadata }) => this.hosting.api.delete(NodeClaims, metadata)),
    );
  }
}
