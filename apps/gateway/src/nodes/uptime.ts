import type { Clock } from '@ebbtide/clock';

const TICK_MS = 1_000;
/** A process that was paused for this long counts as having been down. */
const STALL_MS = 5_000;

/** Tracks since when this process has been running without a long pause. */
export class Uptime {
  private start: number;
  private lastTick: number;

  constructor(private readonly clock: Clock) {
    this.start = this.lastTick = clock.now();
    setInterval(() => this.tick(), TICK_MS).unref();
  }

  since(): number {
    // After a stall, a waiting request may be served before the timer is.
    this.tick();
    return this.start;
  }

  private tick(): void {
    const now = this.clock.now();
    if (now - this.lastTick > STALL_MS) this.start = now;
    this.lastTick = now;
  }
}
