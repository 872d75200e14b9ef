import { setTimeout as sleep } from 'node:timers/promises';
import { RateLimit } from '@ebbtide/concurrency';

export interface Clock {
  now(): number;
  sleep(ms: number): Promise<unknown>;
}

export const REAL_CLOCK: Clock = { now: () => performance.now(), sleep };

/** Unused capacity accumulates for at most this long. */
const BURST_MS = 250;

/** A rate limit in bytes per second. A read is charged afterwards, when its size is known, and delays the next read. */
export class ReadBudget extends RateLimit {
  constructor(
    bytesPerSecond: number,
    private readonly timers: Clock,
  ) {
    super(bytesPerSecond, BURST_MS, timers);
  }

  async untilAvailable(): Promise<void> {
    while (this.delayMs > 0) await this.timers.sleep(this.delayMs);
  }
}
