import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';

const CALLS_AT_ONCE = 8;

/**
 * A line in front of each bidder. Without it, a burst would bury a bidder until every call timed out. Each
 * account has its own, since a call also waits for that account's PDS.
 */
export class BidderCallLimiter {
  private readonly queues = new LRUCache<string, LimitFunction>({
    max: 10_000,
    memoMethod: () => pLimit(CALLS_AT_ONCE),
  });

  run<T>(account: string, bidder: string, call: () => Promise<T>): Promise<T> {
    return this.queues.memo(`${account} ${bidder}`)(call);
  }
}
