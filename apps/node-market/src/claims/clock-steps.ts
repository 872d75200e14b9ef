/** More than two readings in a row can differ by. */
const LEAST_STEP_MS = 1_000;

/** Notices when the wall clock is set, by comparing it with the monotonic one. */
export class ClockSteps {
  private offsetMs = Date.now() - performance.now();
  private steppedAt = 0;

  /** Since when the wall clock has run evenly. A step counts from the first call after it. */
  steadySince(): number {
    const now = Date.now();
    const offsetMs = now - performance.now();
    if (Math.abs(offsetMs - this.offsetMs) >= LEAST_STEP_MS)
      [this.offsetMs, this.steppedAt] = [offsetMs, now];
    return this.steppedAt;
  }
}
