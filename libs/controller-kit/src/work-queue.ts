import type { Clock } from '@ebbtide/clock';
import { backoffMs } from '@ebbtide/concurrency';
import { messageOf } from '@ebbtide/sdk';
import { isConflict } from './errors';
import type { Logger } from './logger';

/** When to reconcile the key again although nothing changed, in milliseconds since the epoch. */
export type Requeue = { at: number } | undefined;

export type Reconcile = (key: string) => Promise<Requeue>;

interface Entry {
  running: boolean;
  /** Whether the key was added again during its reconcile. */
  dirty: boolean;
  failures: number;
  timer?: NodeJS.Timeout;
}

/** After more failures than this, a change no longer skips the back-off: the reconcile may be causing the changes. */
const EAGER_FAILURES = 5;
const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Runs one reconcile at a time for each key, and any number of keys at once, so that a slow key delays no other.
 * Repeated additions of a key are merged, and a failed reconcile is retried with back-off.
 */
export class WorkQueue {
  private readonly entries = new Map<string, Entry>();
  private stopped = false;

  constructor(
    private readonly name: string,
    private readonly log: Logger,
    private readonly reconcile: Reconcile,
    private readonly clock: Clock,
  ) {}

  add(key: string): void {
    if (this.stopped) return;
    const entry = this.entries.get(key) ?? { running: false, dirty: false, failures: 0 };
    this.entries.set(key, entry);
    entry.dirty = true;
    if (entry.running || entry.failures > EAGER_FAILURES) return;
    this.schedule(key, entry);
  }

  stop(): void {
    this.stopped = true;
    for (const { timer } of this.entries.values()) clearTimeout(timer);
  }

  private schedule(key: string, entry: Entry): void {
    entry.running = true;
    clearTimeout(entry.timer);
    setImmediate(() => void this.run(key, entry));
  }

  private async run(key: string, entry: Entry): Promise<void> {
    if (this.stopped) return;
    entry.dirty = false;
    let requeue: Requeue;
    try {
      requeue = await this.reconcile(key);
      entry.failures = 0;
    } catch (error) {
      // A first conflict only means that the informer's cache is a moment behind.
      if (!this.stopped && (!isConflict(error) || entry.failures > 2)) {
        this.log.warn(
          { queue: this.name, key, error: messageOf(error) },
          'A reconcile failed and will be retried',
        );
      }
      requeue = { at: this.clock.now() + backoffMs(++entry.failures, 50, 10_000) };
    }
    entry.running = false;
    if (entry.dirty && entry.failures <= EAGER_FAILURES) this.schedule(key, entry);
    else if (!requeue || this.stopped) this.entries.delete(key);
    else
      entry.timer = setTimeout(
        () => this.schedule(key, entry),
        Math.min(MAX_TIMER_MS, Math.max(0, requeue.at - this.clock.now())),
      );
  }
}
