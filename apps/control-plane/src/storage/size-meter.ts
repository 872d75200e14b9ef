import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '@ebbtide/concurrency';
import type { Growth, KeyValue } from '@ebbtide/etcd';

/** Access to one cluster's keys in etcd. */
export interface Metered {
  follow(signal: AbortSignal, onStart: (revision: string) => void): AsyncIterable<Growth>;
  /** Reads all keys at a revision. It may wait before it starts. */
  read(revision: string, signal: AbortSignal): AsyncIterable<KeyValue>;
}

export interface MeterEvents {
  changed(written: number): void;
  failed(error: unknown): void;
}

/** Tracks the total size of a cluster's etcd keys and values in constant memory: one scan, plus a watch's changes since. */
export class SizeMeter {
  /** While this is false, `bytes` is the last known size, and only grows. */
  exact = false;
  private readonly stopped = new AbortController();

  constructor(
    public bytes: number,
    private readonly keys: Metered,
    private readonly events: MeterEvents,
  ) {
    void this.run();
  }

  stop(): void {
    this.stopped.abort();
  }

  private async run(): Promise<void> {
    const { signal } = this.stopped;
    for (let failures = 1; !signal.aborted; failures++) {
      const attempt = new AbortController();
      const error = await this.measure(AbortSignal.any([signal, attempt.signal])).catch((e: unknown) => e);
      attempt.abort();
      if (this.exact) failures = 1;
      this.exact = false;
      if (signal.aborted) return;
      this.events.failed(error);
      await sleep(backoffMs(failures, 200, 10_000), undefined, { signal }).catch(() => undefined);
    }
  }

  /** Runs until the watch or the scan fails. */
  private measure(signal: AbortSignal): Promise<void> {
    let base = this.bytes;
    let grown = 0;
    const update = (written: number): void => {
      this.bytes = this.exact ? base + grown : Math.max(this.bytes, base + grown);
      this.events.changed(written);
    };
    const scan = async (revision: string): Promise<void> => {
      let sum = 0;
      for await (const { key, value } of this.keys.read(revision, signal)) {
        signal.throwIfAborted();
        sum += key.length + value.length;
      }
      signal.throwIfAborted();
      base = sum;
      this.exact = true;
      update(0);
    };
    return new Promise((resolve, reject) => {
      const follow = async (): Promise<void> => {
        for await (const growth of this.keys.follow(signal, (at) => void scan(at).catch(reject))) {
          signal.throwIfAborted();
          grown += growth.grown;
          update(growth.written);
        }
      };
      follow().then(resolve, reject);
    });
  }
}
