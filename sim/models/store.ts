import { isDeepStrictEqual } from 'node:util';
import { world } from '../world';

/** A stored object. It is never changed in place. */
export type Stored = Record<string, any>;

export interface Change {
  plural: string;
  version: number;
  before: Stored | undefined;
  after: Stored | undefined;
  /** The service that made it, if one did. */
  by: string | undefined;
}

/** In whole seconds, as an API server stamps. */
export function stamp(inMs = 0): string {
  return new Date(Date.now() + inMs).toISOString().replace(/\.\d+/, '');
}

/** A JSON merge patch. */
export function merged(target: any, patch: any): any {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const entries = new Map(Object.entries(target ?? {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) entries.delete(key);
    else if (value !== undefined) entries.set(key, merged(entries.get(key), value));
  }
  return Object.fromEntries(entries);
}

/** An API server's objects, with versions, finalizers and the history that watches follow. */
export class Store {
  readonly history: Change[] = [];
  readonly listeners = new Set<(change: Change) => void>();
  private readonly kinds = new Map<string, Map<string, Stored>>();

  get(plural: string, { namespace = '', name }: { namespace?: string; name?: string }): Stored | undefined {
    return this.kinds.get(plural)?.get(`${namespace}/${name}`);
  }

  list<T = Stored>(plural: string): T[] {
    return [...(this.kinds.get(plural)?.values() ?? [])] as T[];
  }

  create(plural: string, object: Stored, by?: string): Stored {
    const uid = world.random.hex(30).replace(/(.{8})(.{4})(.{3})(.{3})/, '$1-$2-4$3-8$4-');
    const metadata = { ...object.metadata, uid, generation: 1, creationTimestamp: stamp() };
    return this.put(plural, { ...object, metadata }, by);
  }

  patch(plural: string, { metadata }: Stored, patch: object, by?: string): Stored | undefined {
    const present = this.get(plural, metadata);
    return present && this.put(plural, merged(present, patch), by);
  }

  put(plural: string, object: Stored, by?: string): Stored {
    const before = this.get(plural, object.metadata);
    if (before && JSON.stringify(before) === JSON.stringify(object)) return before;
    const { deletionTimestamp, finalizers, deletionGracePeriodSeconds } = object.metadata;
    const goes = deletionTimestamp && !finalizers?.length && !deletionGracePeriodSeconds;
    const version = this.history.length + 1;
    const hasNewSpec = before && object.spec !== before.spec && !isDeepStrictEqual(object.spec, before.spec);
    const generation = (before ?? object).metadata.generation + (hasNewSpec ? 1 : 0);
    const after = {
      ...object,
      metadata: { ...object.metadata, generation, resourceVersion: String(version) },
    };
    const objects = this.kinds.get(plural) ?? new Map<string, Stored>();
    this.kinds.set(plural, objects);
    const key = `${object.metadata.namespace ?? ''}/${object.metadata.name}`;
    if (goes) objects.delete(key);
    else objects.set(key, after);
    const change = { plural, version, before, after: goes ? undefined : after, by };
    this.history.push(change);
    for (const listener of this.listeners) listener(change);
    return after;
  }

  /** Drops every object, and tells no watch. */
  erase(): void {
    this.kinds.clear();
  }

  /** A pod on a node stays until its kubelet ends it, unless it is given no grace. */
  delete(plural: string, object: Stored, by?: string, graceSeconds = 30): void {
    const grace = plural === 'pods' && object.spec.nodeName ? graceSeconds : 0;
    const deletionTimestamp = object.metadata.deletionTimestamp ?? stamp(grace * 1_000);
    const metadata = { deletionTimestamp, deletionGracePeriodSeconds: grace };
    this.patch(plural, object, { metadata }, by);
  }
}
