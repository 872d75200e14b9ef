import { CustomResourceDefinitions } from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import { isDeleting, type Kind, type KubeObject } from '@ebbtide/sdk';

interface Definition extends KubeObject {
  spec?: {
    group: string;
    names: { kind: string; plural: string };
    versions: { name: string; served: boolean; storage: boolean }[];
  };
  status?: { conditions?: { type: string; status: string }[] };
}

interface Reconciled extends KubeObject {
  status?: { observedGeneration?: number; conditions?: { observedGeneration?: number }[] };
}

/** Watches the custom resources in a cluster's `spec.scaling.operatorKinds`, while they are listed and their CRD exists. */
export class OperatorKinds {
  private readonly watched = new Map<string, Kind<Reconciled>>();
  private listens = false;

  constructor(
    private readonly tenant: Tenant,
    private readonly onChange: () => void,
  ) {}

  /** The custom resources that wait for their operator. Undefined until the CRDs have been listed. */
  unreconciled(names: readonly string[]): string[] | undefined {
    if (names.length === 0 && this.watched.size === 0) return [];
    const definitions = this.tenant.watch<Definition>(CustomResourceDefinitions);
    if (!this.listens) this.listen(CustomResourceDefinitions);
    this.listens = true;
    if (!definitions.current) return undefined;
    const wanted = new Map(
      names.flatMap((name) => kindOf(definitions.get(name))).map((kind) => [JSON.stringify(kind), kind]),
    );
    for (const [key, kind] of this.watched)
      if (!wanted.has(key) && this.watched.delete(key)) this.tenant.unwatch(kind);
    for (const [key, kind] of wanted) {
      if (this.watched.has(key)) continue;
      this.watched.set(key, kind);
      this.listen(kind);
    }
    return [...this.watched.values()].flatMap((kind) => {
      const informer = this.tenant.watch(kind);
      // The list may fail because the operator's own conversion webhook is down, so the operator gets a node.
      if (!informer.current) return informer.failed ? [`A ${kind.kind} that can't be read`] : [];
      return informer
        .list()
        .filter(isUnreconciled)
        .map(
          ({ metadata }) => `${kind.kind} ${[metadata?.namespace, metadata?.name].filter(Boolean).join('/')}`,
        );
    });
  }

  /** Whether every informer has either synced or failed. */
  get synced(): boolean {
    return [...this.watched.values()].every(
      (kind) => this.tenant.watch(kind).current || this.tenant.watch(kind).failed,
    );
  }

  private listen(kind: Kind<KubeObject>): void {
    this.tenant.watch(kind).onChange(this.onChange);
    this.tenant.watch(kind).onCurrent(this.onChange);
  }
}

function kindOf(definition: Definition | undefined): Kind<Reconciled>[] {
  // Until a CRD is Established its list fails, which would look as if its operator needed a node.
  if (
    !definition?.status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True')
  )
    return [];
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
