/** Limits a rate, such as bytes per second, for work whose size is known only once it is done. */
export class RateLimit {
  /** The time at which everything charged so far is within the limit. */
  private withinLimitAt = -Infinity;

  /** Unused capacity accumulates for at most `burstMs`. */
  constructor(
    private readonly perSecond: number,
    private readonly burstMs: number,
    private readonly clock: { now(): number },
  ) {}

  /** How long to wait before the next piece of work. It is zero or negative if there is no need to wait. */
  get delayMs(): number {
    return this.withinLimitAt - this.clock.now();
  }

  charge(amount: number): void {
    const from = Math.max(this.withinLimitAt, this.clock.now() - this.burstMs);
    this.withinLimitAt = from + (1_000 * amount) / this.perSecond;
  }
}
