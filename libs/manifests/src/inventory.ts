import type { KubeObject } from '@ebbtide/sdk';
import type { ObjectMeta } from 'kubernetes-types/meta/v1';
import { documentsOf } from './documents';
import { count, HELM_HOOK, metadata, text } from './fields';
import { kindOf, POD_SOURCES, intendedKind, type Kind, type PodSources, type Others } from './kinds';
import { MAX_DEPTH, MAX_VALUES, pastLimit, tooDeep, type Budget } from './limits';
import { fieldName, inside, isMapping, type Located } from './place';
import type { Source } from './sources';

const MAX_WARNINGS = 5;

interface Entry<K, T> extends Pick<Located, 'where'> {
  kind: K;
  object: T & { metadata: ObjectMeta & { name: string } };
}

/** A pod or workload that failed validation, with the reason. */
type InvalidPodSource = Entry<keyof PodSources, KubeObject> & { fault: string; replicas: number };
export type ValidPodSource = { [K in keyof PodSources]: Entry<K, PodSources[K]> }[keyof PodSources];
export type PodSource = ValidPodSource | InvalidPodSource;

export function keyOf(kind = '', namespace = '', name = ''): string {
  return `${namespace}\0${name}\0${kind}`;
}

/** The validated objects that affect a plan, without duplicates, and sorted by namespace and name. */
export class Inventory {
  /** How many documents were not Kubernetes objects. */
  nonObjects = 0;
  /** How many documents were Kubernetes objects, of any kind. */
  objects = 0;
  /** Warnings for the first few objects that were skipped because their kind or apiVersion looks misspelt. */
  readonly warnings: string[] = [];
  private readonly entries = new Map<string, Entry<string, KubeObject>>();

  constructor(
    sources: readonly Source[],
    private readonly budget: Budget,
  ) {
    for (const source of sources)
      for (const document of documentsOf(source, budget)) this.unwrap(document, {}, 0);
    this.entries = new Map([...this.entries].sort(([a], [b]) => (a < b ? -1 : 1)));
  }

  podSources(): PodSource[] {
    return [...this.entries.values()].filter(({ kind }) => kind in POD_SOURCES) as PodSource[];
  }

  all<K extends keyof Others>(kind: K): Others[K][] {
    return [...this.entries.values()].flatMap((entry) =>
      entry.kind === kind ? (entry.object as Others[K]) : [],
    );
  }

  private unwrap(found: Located, implied: { apiVersion?: unknown; kind?: string }, depth: number): void {
    const { value, where } = found;
    if (value === null || value === '') return;
    if (depth > MAX_DEPTH) throw tooDeep(where());
    if (depth > 0) this.budget.spend('documents', 1, where);
    if (Array.isArray(value))
      return value.forEach((item, index) => this.unwrap(inside(found, item, index), implied, depth + 1));
    if (!isMapping(value)) {
      if (depth === 0) throw new Error(`${where()}: this is not a Kubernetes object.`);
      return void this.nonObjects++;
    }
    const [apiVersion, kind] = [value.apiVersion ?? implied.apiVersion, value.kind ?? implied.kind];
    if (typeof kind !== 'string' || kind === '') {
      if (value.apiVersion && value.metadata) throw new Error(`${where(['kind'])}: must name a kind.`);
      return void (Object.keys(value).length > 0 && this.nonObjects++);
    }
    this.objects++;
    const typed = { apiVersion, kind: kind.slice(0, -'List'.length) };
    if (kind === 'List' || (kind.endsWith('List') && kindOf(typed))) {
      const items = value.items ?? [];
      if (!Array.isArray(items)) throw new Error(`${where(['items'])}: must be a list.`);
      return this.unwrap(inside(found, items, 'items'), kind === 'List' ? {} : typed, depth + 1);
    }
    const known = kindOf({ apiVersion, kind });
    if (known) return this.add(kind, known, found);
    const intended = this.warnings.length < MAX_WARNINGS && intendedKind(apiVersion, kind);
    if (!intended) return;
    const field = intended === kind ? 'apiVersion' : 'kind';
    this.warnings.push(
      `${where([field])}: this object was skipped, since its ${field} is not right for a ${intended}.`,
    );
  }

  private add(kind: string, { schema, global }: Kind, found: Located): void {
    const { where } = found;
    const written = withoutNulls(found) as {
      metadata?: Record<string, unknown>;
      spec?: { replicas?: unknown };
    };
    const result = schema.safeParse(written);
    const object = (result.data ?? { metadata: salvaged(written.metadata) }) as KubeObject;
    const own = object.metadata ?? {};
    if (/(^|,)\s*test(-success|-failure)?\s*(,|$)/.test(own.annotations?.[HELM_HOOK] ?? '')) return;

    const issues = result.error?.issues ?? [];
    const nameless =
      own.name || own.generateName ? undefined : { path: ['metadata', 'name'], message: 'is missing' };
    const fault = issues[0] ?? nameless;
    // An invalid policy, such as a LimitRange, would affect every pod, so it stops the plan, as a bad quantity does.
    const fatal =
      issues.find((issue) => issue.code === 'custom' && issue.params?.quantity) ??
      (kind in POD_SOURCES ? undefined : fault);
    if (fatal) throw new Error(`${where(fatal.path)}: ${fatal.message}.`);

    const name = own.name || `${own.generateName || 'unnamed-'}${this.entries.size}`;
    const namespace = global ? undefined : own.namespace || 'default';
    this.entries.set(keyOf(kind, namespace, name), {
      kind,
      object: { ...object, metadata: { ...own, name, namespace } },
      where,
      ...(fault && {
        fault: `It can't be understood: ${fieldName(fault.path)} ${fault.message}.`,
        replicas: count.safeParse(written.spec?.replicas).data ?? 1,
      }),
    });
  }
}

/** The metadata that can be recovered from an invalid object: enough to name it and, if possible, its owner. */
function salvaged(written: Record<string, unknown> = {}): object {
  return (
    metadata.safeParse(written).data ?? {
      name: text.safeParse(written.name).data,
      namespace: text.safeParse(written.namespace).data,
    }
  );
}

/**
 * Removes nulls, which Helm templates print for omitted fields. The number of values is limited, since each could add
 * an error.
 */
function withoutNulls({ value: whole, where }: Located): unknown {
  let values = 0;
  const copyOf = (value: unknown, depth: number): unknown => {
    if (++values > MAX_VALUES) throw pastLimit(where(), MAX_VALUES, 'values in one object');
    if (typeof value !== 'object' || value === null) return value;
    if (depth > MAX_DEPTH) throw tooDeep(where());
    if (Array.isArray(value)) return value.map((item) => copyOf(item, depth + 1));
    const copy: Record<string, unknown> = {};
    for (const [key, each] of Object.entries(value))
      if (each !== null && key !== '__proto__') copy[key] = copyOf(each, depth + 1);
    return copy;
  };
  return copyOf(whole, 0);
}
