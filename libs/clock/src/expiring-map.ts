import type { Clock } from './clock';

/**
 * For keys that are used once and never looked up again. An LRU cache would keep those until it is full, even with a
 * time to live. Here each `set` drops the oldest entries that have expired, and the oldest of all if there is no room.
 */
export class ExpiringMap<Value> {
  private readonly entries = new Map<string, { value: Value; until: number }>();

  constructor(
    private readonly clock: Clock,
    private readonly maxSize: number,
  ) {}

  get size(): number {
    return this.entries.size;
  }

  /** An entry that has expired is still found until it is dropped. */
  get(key: string): Value | undefined {
    return this.entries.get(key)?.value;
  }

  set(key: string, value: Value, keepMs: number): void {
    const now = this.clock.now();
    this.entries.delete(key);
    for (const [oldest, { until }] of this.entries) {
      if (until > now && this.entries.size < this.maxSize) break;
      this.entries.delete(oldest);
    }
    this.entries.set(key, { value, until: now + keepMs });
  }
}
