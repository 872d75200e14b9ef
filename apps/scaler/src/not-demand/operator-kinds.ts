import { CustomResourceDefinitions, keyOf } from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import { findCondition, type Conditioned } from '@ebbtide/pods';
import { isDeleting, type Kind, type KubeObject } from '@ebbtide/sdk';
import { watchWith, type Watch } from '../watch-with';

interface Definition extends KubeObject, Conditioned {
  spec?: {
    group: string;
    names: { kind: string; plural: string };
    versions: { name: string; served: boolean; storage: boolean }[];
  };
}

interface Reconciled extends KubeObject {
  status?: { observedGeneration?: number; conditions?: { observedGeneration?: number }[] };
}

/** Watches the custom resources in a cluster's `spec.scaling.operatorKinds`, while they are listed and their CRD exists. */
export class OperatorKinds {
  private readonly watched = new Map<string, Kind<Reconciled>>();
  private readonly watch: Watch;

  constructor(
    private readonly tenant: Tenant,
    onChange: () => void,
  ) {
    this.watch = watchWith(tenant, onChange);
  }

  /** The custom resources that wait for their operator. Undefined until the CRDs have been listed. */
  unreconciled(names: readonly string[]): string[] | undefined {
    if (names.length === 0 && this.watched.size === 0) return [];
    const definitions = this.watch<Definition>(CustomResourceDefinitions);
    if (!definitions.current) return undefined;
    const wanted = new Map(
      names.flatMap((name) => kindOf(definitions.get(name))).map((kind) => [JSON.stringify(kind), kind]),
    );
    for (const [key, kind] of this.watched)
      if (!wanted.has(key) && this.watched.delete(key)) this.tenant.unwatch(kind);
    for (const [key, kind] of wanted) if (!this.watched.has(key)) this.watched.set(key, kind);
    return [...this.watched.values()].flatMap((kind) => {
      const informer = this.watch(kind);
      // The list may fail because the operator's own conversion webhook is down, so the operator gets a node.
      if (!informer.current) return informer.failed ? [`A ${kind.kind} that can't be read`] : [];
      const waiting = informer.list().filter(isUnreconciled);
      return waiting.map(({ metadata }) => `${kind.kind} ${keyOf(metadata)}`);
    });
  }

  /** Whether every informer has either synced or failed. */
  get synced(): boolean {
    return this.watched.values().every((kind) => this.watch(kind).current || this.watch(kind).failed);
  }
}

function kindOf(definition: Definition | undefined): Kind<Reconciled>[] {
  // Until a CRD is Established its list fails, which would look as if its operator needed a node.
  if (!definition || !findCondition(definition, 'Established')) return [];
  const { group, names, versions = [] } = definition.spec ?? {};
  const version =
    versions.find(({ served, storage }) => served && storage) ?? versions.find(({ served }) => served);
  return names && version
    ? [{ apiVersion: `${group ?? ''}/${version.name}`, kind: names.kind, plural: names.plural }]
    : [];
}

/** An operator that reports no generation is taken to be done once it has written any status. */
export function isUnreconciled(resource: Reconciled): boolean {
  const { metadata, status } = resource;
  if (isDeleting(resource) || Object.keys(status ?? {}).length === 0) return true;
  const conditions = Array.isArray(status?.conditions) ? status.conditions : [];
  const seen = [status, ...conditions]
    .map((each) => each?.observedGeneration)
    .filter((each) => typeof each === 'number');
  return seen.length > 0 && Math.max(...seen) < (metadata?.generation ?? 0);
}
