import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';

const CALLS_AT_ONCE = 8;

/**
 * Limits the concurrent calls to each bidder, so that a burst does not overload it until every call times out. The
 * limit is per account, because a call also waits for that account's PDS.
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
