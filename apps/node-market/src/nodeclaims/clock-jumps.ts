import type { Clock } from '@ebbtide/clock';

/** Larger than any difference that comes from reading the two clocks one after the other. */
const MIN_JUMP_MS = 1_000;

/** Detects jumps of the wall clock by comparing it with the monotonic clock. */
export class ClockJumps {
  private offsetMs: number;
  private jumpedAt = 0;

  constructor(private readonly clock: Clock) {
    this.offsetMs = clock.now() - performance.now();
  }

  /** When the wall clock last jumped, or 0. A jump is dated to the first call that notices it. */
  steadySince(): number {
    const now = this.clock.now();
    const offsetMs = now - performance.now();
    if (Math.abs(offsetMs - this.offsetMs) >= MIN_JUMP_MS) [this.offsetMs, this.jumpedAt] = [offsetMs, now];
    return this.jumpedAt;
  }
}
