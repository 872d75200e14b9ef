import { randomBytes } from 'node:crypto';
import type { Clock } from '@ebbtide/clock';
import { EbbtideError, type ImageBlob, type ImageLoadRequest } from '@ebbtide/sdk';
import { sizeOfBlobs, type ImageRules } from './image-store';

const MAX_LOADS = 16;
const IDLE_LIMIT_MS = 3_600_000;

export interface OpenLoad extends ImageLoadRequest {
  id: string;
  rules: ImageRules;
  /** The digests of the blobs that are being received. */
  receiving: Set<string>;
  usedAt: number;
}

/** The loads that have begun and not finished. A restart forgets them, and a repeated load reuses what they sent. */
export class OpenLoads {
  private readonly byCluster = new Map<string, OpenLoad[]>();

  constructor(private readonly clock: Pick<Clock, 'now'>) {}

  of(clusterId: string): OpenLoad[] {
    const since = this.clock.now() - IDLE_LIMIT_MS;
    return (this.byCluster.get(clusterId) ?? []).filter(({ usedAt }) => usedAt > since);
  }

  open(clusterId: string, { images, blobs }: ImageLoadRequest, rules: ImageRules): OpenLoad {
    const id = randomBytes(16).toString('hex');
    const load = { images, blobs, id, rules, receiving: new Set<string>(), usedAt: this.clock.now() };
    this.byCluster.set(clusterId, [...this.of(clusterId), load]);
    return load;
  }

  /**
   * Together, a cluster's open loads may hold as much as its quota, besides the stored blobs. Those that have been idle
   * longest are cancelled to make room, so that an abandoned load never blocks the next.
   */
  cancelSurplus(clusterId: string, stored: ImageBlob[]): void {
    const digests = new Set(stored.map(({ digest }) => digest));
    const latestFirst = this.of(clusterId)
      .reverse()
      .sort((a, b) => b.usedAt - a.usedAt);
    let held = 0;
    for (const [index, { id, blobs, rules }] of latestFirst.entries()) {
      held += sizeOfBlobs(blobs.filter(({ digest }) => !digests.has(digest)));
      if (index >= MAX_LOADS || held > rules.quotaBytes) this.close(clusterId, id);
    }
  }

  /** Throws if the load is no longer open. */
  use(clusterId: string, id: string): OpenLoad {
    const load = this.of(clusterId).find((each) => each.id === id);
    if (!load)
      throw new EbbtideError(
        'conflict',
        'The load was cancelled, by a restart or by a newer load that needed its room. Load the image again.',
      );
    load.usedAt = this.clock.now();
    return load;
  }

  /** Without an id, it closes all of the cluster's loads. */
  close(clusterId: string, id?: string): void {
    const others = id === undefined ? [] : this.of(clusterId).filter((each) => each.id !== id);
    if (others.length > 0) this.byCluster.set(clusterId, others);
    else this.byCluster.delete(clusterId);
  }
}
