import { HISTORY_MS } from '../etcd/history';
import { allowanceOf } from './restriction';

/** Caps the level above the Frozen threshold, but low enough that a restriction ends once etcd has compacted the writes. */
const MAX_ALLOWANCES = 2.5;

/** A leaky bucket that computes `Use.written`: each write fills it, and it drains by one allowance per `HISTORY_MS`. */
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
    this.bytes = Math.min(Math.max(0, this.bytes - drained) + this.fresh, MAX_ALLOWANCES * allowance);
    this.fresh = 0;
    this.at = now;
    return this.bytes;
  }
}
