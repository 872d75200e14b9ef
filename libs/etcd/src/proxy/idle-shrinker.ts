import type { HeapStats } from './go-heap';

export const SAMPLE_MS = 10_000;
/** An API server that allocates less than this between two samples is idle. With no clients, it allocates a tenth. */
const IDLE_BYTES = 10 * 2 ** 20;
/** The share of the heap that must have been allocated since it last shrank, so that a large one shrinks as seldom. */
const WORTHWHILE_SHARE = 0.25;

/**
 * Decides when an API server's heap is shrunk: once after each period of work, and never during one. By itself, Go
 * keeps the pages of a busy period until it has made two more collections, which when idle are two minutes apart.
 */
export class IdleShrinker {
  private lastAllocated = 0;
  private allocatedAtShrink = 0;

  /** Takes the next sample, and returns whether to shrink the heap now. */
  isDue({ allocated, held }: HeapStats): boolean {
    // The counter falls only if the API server was restarted.
    if (allocated < this.lastAllocated) this.lastAllocated = this.allocatedAtShrink = 0;
    const isIdle = allocated - this.lastAllocated < IDLE_BYTES;
    this.lastAllocated = allocated;
    if (!isIdle || allocated - this.allocatedAtShrink < held * WORTHWHILE_SHARE) return false;
    this.allocatedAtShrink = allocated;
    return true;
  }
}
