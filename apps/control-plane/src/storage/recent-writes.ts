import { allowanceOf, HISTORY_MS } from './restriction';

/** Above the highest mark, and low enough that no restriction outlasts the history that caused it. */
const MOST_ALLOWANCES = 2.5;

/** A cluster's `written`: a bucket that each write fills, and that drains by one allowance in `HISTORY_MS`. */
export class RecentWrites {
  private fresh = 0;

  constructor(
    private bytes: number,
    private at: number,
  ) {}

  add(bytes: number): void {
    this.fresh += bytes;
  }

  level(limit: number, now: number): number {
    const allowance = allowanceOf(limit);
    const drained = (allowance * Math.max(0, now - this.at)) / HISTORY_MS;
    this.bytes = Math.min(Math.max(0, this.bytes - drained) + this.fresh, MOST_ALLOWANCES * allowance);
    this.fresh = 0;
    this.at = now;
    return this.bytes;
  }
}
