import { setTimeout as sleep } from 'node:timers/promises';

export interface Clock {
  now(): number;
  sleep(ms: number): Promise<unknown>;
}

export const REAL_CLOCK: Clock = { now: () => performance.now(), sleep };

/** Unused capacity accumulates for at most this long. */
const BURST_MS = 250;

/** A rate limit in bytes per second. A read is charged afterwards, when its size is known, and delays the next read. */
export class ReadBudget {
  private availableAt = -Infinity;

  constructor(
    private readonly bytesPerSecond: number,
    private readonly clock: Clock,
  ) {}

  charge(bytes: number): void {
    this.availableAt =
      Math.max(this.availableAt, this.clock.now() - BURST_MS) + (1_000 * bytes) / this.bytesPerSecond;
  }

  async untilAvailable(): Promise<void> {
    while (this.availableAt > this.clock.now()) await this.clock.sleep(this.availableAt - this.clock.now());
  }
}
