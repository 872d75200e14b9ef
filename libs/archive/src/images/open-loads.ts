import { randomBytes } from 'node:crypto';
import type { Clock } from '@ebbtide/clock';
import { EbbtideError, type ImageLoadRequest } from '@ebbtide/sdk';
import type { ImageRules } from './image-store';

const MAX_LOADS = 16;
const IDLE_LIMIT_MS = 3_600_000;

export interface OpenLoad extends ImageLoadRequest {
  id: string;
  rules: ImageRules;
  /** The size of its blobs that no stored image has. */
  newBytes: number;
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

  /**
   * Together, a cluster's open loads may hold as much as its quota. Those that have been idle longest are cancelled to
   * make room, so that an abandoned load never blocks the next.
   */
  open(clusterId: string, request: ImageLoadRequest, rules: ImageRules, newBytes: number): OpenLoad {
    const id = randomBytes(16).toString('hex');
    const { images, blobs } = request;
    const load = {
      images,
      blobs,
      id,
      rules,
      newBytes,
      receiving: new Set<string>(),
      usedAt: this.clock.now(),
    };
    let room = rules.quotaBytes - newBytes;
    const kept = this.of(clusterId)
      .toReversed()
      .sort((a, b) => b.usedAt - a.usedAt)
      .filter((other, index) => index < MAX_LOADS - 1 && (room -= other.newBytes) >= 0);
    this.byCluster.set(clusterId, [...kept.reverse(), load]);
    return load;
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
