/** Fewer pods than this hold too little memory to be worth a pause. */
const LEAST_FALL = 1_000;
const LEAST_SHARE = 0.2;

/** How many pods are cached, and how far that is below its peak. */
export class PodCount {
  private count = 0;
  private peak = 0;

  /** Whether enough pods have gone since the peak that their memory is worth giving back. */
  get hasFallen(): boolean {
    return this.peak - this.count >= Math.max(LEAST_FALL, this.peak * LEAST_SHARE);
  }

  add(pods: number): void {
    this.count += pods;
    this.peak = Math.max(this.peak, this.count);
  }

  resetPeak(): void {
    this.peak = this.count;
  }
}
