import { AccountCache } from '@ebbtide/hosting';
import { EbbtideError, overQuota } from '@ebbtide/sdk';
import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { LRUCache } from 'lru-cache';
import { Bucket } from './bucket';
import { clientOf } from './connection-limiter';

/** kubectl and Helm send their requests in bursts. */
const BURST_SECONDS = 5;
const WITHOUT_ACCOUNT = {
  'sign-ins': { perSecond: 1, burst: 60 },
  'calls from guests and bidders': { perSecond: 200, burst: 1_000 },
};

/**
 * A PDS allows 300 sign-ins a day for each account and address. Wrong passwords count, and renting nodes needs the
 * rest.
 */
const WRONG_PASSWORDS = { perHour: 2, burst: 8 };

/** Limits each caller's request rate on this replica. */
@Injectable()
export class RateLimiter {
  private readonly buckets = new LRUCache<string, Bucket>({ max: 100_000, memoMethod: () => new Bucket() });

  constructor(private readonly accounts: AccountCache) {}

  /** An unverified caller gets the account's rate, but in a separate bucket that `bucketSuffix` names. */
  charge(account: string, bucketSuffix = ''): void {
    const rate = this.accounts.quotasOf(account).requestsPerSecond;
    if (
      rate === undefined ||
      this.buckets.memo(account + bucketSuffix).take(rate, rate * BURST_SECONDS, performance.now())
    )
      return;
    throw new EbbtideError('too-many', `${overQuota('requestsPerSecond', rate)}. Try again in a second.`);
  }

  /** Counts a password attempt. Returns a function that refunds it if the password was not wrong. */
  chargePassword(account: string): () => void {
    const { perHour, burst } = WRONG_PASSWORDS;
    const bucket = this.buckets.memo(`passwords ${account}`);
    if (bucket.take(perHour / 3_600, burst, performance.now())) return () => bucket.refund();
    throw new EbbtideError(
      'too-many',
      'Too many wrong passwords were tried for this account. Wait half an hour, or use OAuth.',
    );
  }

  chargeAddress(context: ExecutionContext, what: keyof typeof WITHOUT_ACCOUNT): true {
    if (context.getType() !== 'http') return true;
    const { perSecond, burst } = WITHOUT_ACCOUNT[what];
    const client = clientOf(context.switchToHttp().getRequest<FastifyRequest>().socket.remoteAddress);
    if (this.buckets.memo(`${what} ${client}`).take(perSecond, burst, performance.now())) return true;
    throw new EbbtideError(
      'too-many',
      `One address may make ${burst} ${what} at once, and then ${perSecond} a second.`,
    );
  }
}

@Injectable()
export class SignInRate implements CanActivate {
  constructor(private readonly rates: RateLimiter) {}

  canActivate(context: ExecutionContext): boolean {
    return this.rates.chargeAddress(context, 'sign-ins');
  }
}

@Injectable()
export class MarketRate implements CanActivate {
  constructor(private readonly rates: RateLimiter) {}

  canActivate(context: ExecutionContext): boolean {
    return this.rates.chargeAddress(context, 'calls from guests and bidders');
  }
}
