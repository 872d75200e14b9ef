import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '@ebbtide/clock';
import { backoffMs } from '@ebbtide/concurrency';
import { messageOf, type Kind, type KubeObject } from '@ebbtide/sdk';
import type { KubeClient } from './client';
import { isExpired } from './errors';
import type { Logger } from './logger';
import type { ObjectRef, Selection } from './paths';

/** `previous` is undefined for a new object. For a deleted one, `object` is its last known state. */
export type ChangeHandler<T> = (object: T, change: { previous: T | undefined; deleted: boolean }) => void;

/** A kind of which an informer caches only a part of each object. */
export interface CachedKind<T extends KubeObject> extends Kind<T> {
  /** Must keep the object's namespace, name, uid and resource version. */
  trim?(object: T): T;
}

export function keyOf({ namespace, name = '' }: ObjectRef = {}): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Caches the objects of one kind, by listing and watching. Until `synced` resolves, an empty cache means "unknown". */
export class Informer<T extends KubeObject> {
  private readonly firstList = Promise.withResolvers<undefined>();
  readonly synced: Promise<void> = this.firstList.promise;
  private readonly objects = new Map<string, T>();
  private readonly handlers = new Set<ChangeHandler<T>>();
  private readonly stopping = new AbortController();
  private version: string | undefined;
  private lastError: string | undefined;
  private watchingSince: number | undefined;
  private readonly currentHandlers: (() => void)[] = [];

  constructor(
    private readonly client: KubeClient,
    readonly kind: CachedKind<T>,
    private readonly log: Logger,
    private readonly clock: Clock,
    private readonly selection: Selection = {},
  ) {
    void this.listAndWatch();
  }

  /** Whether the watch is running. While it is not, an object that is missing from the cache may still exist. */
  get current(): boolean {
    return this.watchingSince !== undefined;
  }

  /** Whether the last list or watch failed. */
  get failed(): boolean {
    return this.failure !== undefined;
  }

  /** The error message of the last list or watch, if it failed. */
  get failure(): string | undefined {
    return this.current ? undefined : this.lastError;
  }

  /** When the cache was last listed. It has been watched without a gap since then. */
  get currentSince(): number | undefined {
    return this.watchingSince;
  }

  /** Calls the handler after each successful list, even if no object changed. */
  onCurrent(handler: () => void): void {
    this.currentHandlers.push(handler);
    if (this.current) this.notify([handler]);
  }

  get(key: string): T | undefined {
    return this.objects.get(key);
  }

  get size(): number {
    return this.objects.size;
  }

  list(): T[] {
    return [...this.objects.values()];
  }

  /** Calls the handler for each cached object, and then for each change. Returns a function that unsubscribes. */
  onChange(handler: ChangeHandler<T>): () => void {
    this.handlers.add(handler);
    for (const object of this.objects.values())
      this.notify([handler], object, { previous: undefined, deleted: false });
    return () => void this.handlers.delete(handler);
  }

  /** Adds an index, and returns its look-up function. `valuesOf` gives the index key or keys of an object. */
  index(valuesOf: (object: T) => string | string[]): (value: string) => T[] {
    const groups = new Map<string, Map<string, T>>();
    this.onChange((object, { previous, deleted }) => {
      const key = keyOf(object.metadata);
      for (const value of previous ? [valuesOf(previous)].flat() : []) {
        const group = groups.get(value);
        if (group?.delete(key) && group.size === 0) groups.delete(value);
      }
      for (const value of deleted ? [] : [valuesOf(object)].flat())
        groups.set(value, (groups.get(value) ?? new Map<string, T>()).set(key, object));
    });
    return (value) => [...(groups.get(value)?.values() ?? [])];
  }

  /** Caches the result of our own write before the watch delivers it, so that the next reconcile sees that write. */
  observe(object: T): T {
    if (this.version !== undefined && resourceVersionOf(object) > BigInt(this.version))
      this.store(this.trim(object));
    return object;
  }

  stop(): void {
    this.stopping.abort();
    this.handlers.clear();
  }

  private async listAndWatch(): Promise<void> {
    const { signal } = this.stopping;
    let failures = 0;
    while (!signal.aborted) {
      try {
        if (!this.current) await this.relist();
        for await (const { type, object } of this.client.watch(
          this.kind,
          this.selection,
          this.version ?? '',
          signal,
        )) {
          failures = 0;
          this.version = object.metadata?.resourceVersion;
          if (type === 'DELETED') this.remove(keyOf(object.metadata), resourceVersionOf(object));
          else if (type !== 'BOOKMARK') this.store(this.trim(object));
        }
        // A server that is shutting down ends every watch at once.
        await sleep(20);
      } catch (error) {
        this.watchingSince = undefined;
        if (signal.aborted) return;
        const expired = isExpired(error);
        this.lastError = expired ? undefined : messageOf(error);
        if (!expired)
          this.log.warn({ kind: this.kind.kind, error: messageOf(error) }, 'A watch failed and will resume');
        await sleep(backoffMs(++failures, 50, 3_000));
      }
    }
  }

  private async relist(): Promise<void> {
    const { items, resourceVersion } = await this.client.list(this.kind, this.selection, (object) =>
      this.trim(object),
    );
    const listed = new Set(items.map((item) => keyOf(item.metadata)));
    // A list overrides every earlier watch event, even if its resource version is lower because etcd was restored.
    const [watched, listedAt] = [BigInt(this.version ?? 0), BigInt(resourceVersion)];
    const asOf = watched > listedAt ? watched : listedAt;
    const { apiVersion, kind } = this.kind;
    this.version = resourceVersion;
    for (const key of this.objects.keys()) if (!listed.has(key)) this.remove(key, asOf);
    for (const item of items) this.store({ ...item, apiVersion, kind }, asOf);
    this.watchingSince = this.clock.now();
    this.notify(this.currentHandlers);
    this.firstList.resolve(undefined);
  }

  private trim(object: T): T {
    delete (object.metadata as { managedFields?: unknown }).managedFields;
    return this.kind.trim?.(object) ?? object;
  }

  /** A cached object that is newer than `asOf` came from `observe`, and is kept. */
  private store(object: T, asOf = resourceVersionOf(object)): void {
    const key = keyOf(object.metadata);
    const known = this.objects.get(key);
    if (known && (resourceVersionOf(known) > asOf || resourceVersionOf(known) === resourceVersionOf(object)))
      return;
    if (known && known.metadata?.uid !== object.metadata?.uid) this.remove(key, asOf);
    const previous = this.objects.get(key);
    this.objects.set(key, object);
    this.notify(this.handlers, object, { previous, deleted: false });
  }

  private remove(key: string, asOf: bigint): void {
    const previous = this.objects.get(key);
    if (!previous || resourceVersionOf(previous) > asOf) return;
    this.objects.delete(key);
    this.notify(this.handlers, previous, { previous, deleted: true });
  }

  /** Each change is delivered only once, so a handler that throws must not stop the remaining handlers. */
  private notify<A extends unknown[]>(handlers: Iterable<(...args: A) => void>, ...args: A): void {
    for (const handler of handlers) {
      try {
        handler(...args);
      } catch (error) {
        this.log.warn({ kind: this.kind.kind, error: messageOf(error) }, 'An event handler failed');
      }
    }
  }
}

/** Within one kind, an API server on etcd gives resource versions that are rising integers. */
export function resourceVersionOf(object: KubeObject): bigint {
  return BigInt(object.metadata?.resourceVersion ?? 0);
}
