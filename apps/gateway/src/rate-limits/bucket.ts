/** A token bucket. It starts full. */
export class Bucket {
  private spent = 0;
  private at = 0;

  take(perSecond: number, burst: number, now: number): boolean {
    this.spent = Math.max(0, this.spent - (Math.max(0, now - this.at) / 1_000) * perSecond);
    this.at = now;
    if (this.spent + 1 > burst) return false;
    this.spent++;
    return true;
  }

  refund(): void {
    this.spent = Math.max(0, this.spent - 1);
  }
}
