import type { Clock } from '@ebbtide/controller-kit';

/** More than two readings in a row can differ by. */
const MIN_JUMP_MS = 1_000;

/** Notices when the wall clock is set, by comparing it with the monotonic one. */
export class ClockJumps {
  private offsetMs: number;
  private jumpedAt = 0;

  constructor(private readonly clock: Clock) {
    this.offsetMs = clock.now() - performance.now();
  }

  /** Since when the wall clock has run evenly. A step counts from the first call after it. */
  steadySince(): number {
    const now = this.clock.now();
    const offsetMs = now - performance.now();
    if (Math.abs(offsetMs - this.offsetMs) >= MIN_JUMP_MS) [this.offsetMs, this.jumpedAt] = [offsetMs, now];
    return this.jumpedAt;
  }
}
