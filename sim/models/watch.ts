import type { Process } from '../engine/loop';
import { world } from '../world';
import type { Change, Store } from './store';

/** One watch. Its events keep their order, however far it falls behind. */
export class Watch {
  readonly statusCode = 200;
  private readonly queue: { dueAt: number; line: string | Error | undefined }[] = [];
  private wake: (() => void) | undefined;

  constructor(
    private readonly store: Store,
    private readonly what: string,
    private readonly owner: Process | undefined,
    private readonly selects: (change: Change) => boolean,
    private readonly staleUntil: () => number,
  ) {}

  start(afterVersion: number, timeoutMs: number): this {
    const { history, listeners } = this.store;
    listeners.add(this.listener);
    // It may break while it catches up.
    for (const change of history.slice(afterVersion)) if (listeners.has(this.listener)) this.listener(change);
    world.loop.after(timeoutMs, () => this.end(undefined), this.owner);
    return this;
  }

  destroy(): void {
    this.end(new Error('The watch lost its connection.'));
  }

  /** Returns whether its owner has died. */
  dropIfOrphaned(): boolean {
    if (this.owner?.dead) this.store.listeners.delete(this.listener);
    return this.owner?.dead === true;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    for (;;) {
      if (this.queue.length === 0) await new Promise<void>((resolve) => (this.wake = resolve));
      const { dueAt, line } = this.queue.shift()!;
      await world.loop.sleep(Math.max(0, dueAt - world.loop.now));
      if (line === undefined) return;
      if (line instanceof Error) throw line;
      yield Buffer.from(`${line}\n`);
    }
  }

  private readonly listener = (change: Change): void => {
    if (this.dropIfOrphaned() || !this.selects(change)) return;
    if (world.faults.strikes('broken watch', this.what))
      return world.random.chance(0.5) ? this.destroy() : this.end('{"type":"ERROR","object":{"code":410}}');
    const { before, after, version } = change;
    const object = after ?? {
      ...before,
      metadata: { ...before?.metadata, resourceVersion: String(version) },
    };
    this.send(JSON.stringify({ type: after ? (before ? 'MODIFIED' : 'ADDED') : 'DELETED', object }));
  };

  private end(last: string | Error | undefined): void {
    if (this.store.listeners.delete(this.listener)) this.send(last);
  }

  private send(line: string | Error | undefined): void {
    const { loop, random, faults } = world;
    const lagMs = random.between(1, faults.strikes('stale cache', this.what) ? 45_000 : 20);
    this.queue.push({ dueAt: Math.max(loop.now, this.staleUntil()) + lagMs, line });
    this.wake?.();
  }
}
