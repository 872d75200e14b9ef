import { Clock } from '@ebbtide/clock';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Requesters } from '../accounts/requesters';
import { RecordHints } from './record-hints';

/** The budget for the polls of idle contracts. It is a fifth of what the reference PDS allows one address. */
export const IDLE_CALLS_PER_MINUTE = 120;
/** A poll that has backed off to this interval is idle. */
export const IDLE_INTERVAL_MS = 60_000;
const FIRST_DELAY_MS = { alone: 250, underStream: 2_000 };

/** Decides when to look again for a record that is not there yet. */
@Injectable()
export class PollSchedule {
  /** By PDS: until when its budget is spent. */
  private readonly bookedUntil = new LRUCache<string, number>({ max: 10_000 });

  constructor(
    private readonly requesters: Requesters,
    private readonly hints: RecordHints,
    private readonly clock: Clock,
  ) {}

  /** The pause after waiting this long for an answer. Under a stream, polls only find what the stream missed. */
  delayMs(waitedMs: number): number {
    const delayMs = this.hints.isFollowing
      ? Math.max(FIRST_DELAY_MS.underStream, waitedMs / 2)
      : Math.max(FIRST_DELAY_MS.alone, waitedMs / 4);
    return Math.min(IDLE_INTERVAL_MS, delayMs);
  }

  /**
   * The time of a poll that is wanted after `delayMs`, and makes the given numbers of calls for each account's
   * repository. An idle poll is put off until the budget of each PDS has room for it.
   */
  async book(delayMs: number, calls: [account: string, count: number][]): Promise<number> {
    if (delayMs < IDLE_INTERVAL_MS) return this.clock.now() + delayMs;
    const costs = await Promise.all(
      calls.map(async ([account, count]) => {
        const identity = await this.requesters.reader.identities.resolve(account).catch(() => undefined);
        return { pds: identity?.pds ?? account, ms: (count * 60_000) / IDLE_CALLS_PER_MINUTE };
      }),
    );
    const at = Math.max(
      this.clock.now() + delayMs,
      ...costs.map(({ pds }) => this.bookedUntil.get(pds) ?? 0),
    );
    for (const { pds, ms } of costs)
      this.bookedUntil.set(pds, Math.max(at, this.bookedUntil.get(pds) ?? 0) + ms);
    return at;
  }
}
