import { selectsNode, type Labels, type PodSpec } from '@ebbtide/pods';
import type { NodeSelectorTerm, Taint, Toleration } from 'kubernetes-types/core/v1';

export const HOSTNAME = 'kubernetes.io/hostname';

/** A node, or one that could be rented, as the scheduler's filters see it. */
export interface Host {
  name: string;
  labels: Labels;
  taints: readonly Taint[];
}

export interface VolumeAffinity {
  pvc: string;
  terms: NodeSelectorTerm[];
}

/** A pod's requirements of a node itself: node selector, node affinity, tolerations and volume topology. */
export class NodeFilter {
  constructor(
    private readonly spec: Pick<PodSpec, 'nodeSelector' | 'affinity' | 'tolerations'>,
    private readonly volumes: readonly VolumeAffinity[],
    private readonly others: readonly NodeFilter[] = [],
  ) {}

  /** The filter of a pod that must be on one node with others. */
  and(filters: readonly NodeFilter[]): NodeFilter {
    const others = filters.filter((filter) => filter !== this);
    return others.length > 0 ? new NodeFilter(this.spec, this.volumes, [...this.others, ...others]) : this;
  }

  get hasPreferences(): boolean {
    return (
      (this.spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution?.length ?? 0) > 0
    );
  }

  admits(host: Host): boolean {
    return this.refusal(host) === undefined;
  }

  /** The first requirement that the node does not meet, in words. */
  refusal(host: Host): string | undefined {
    const volume = this.volumes.find(({ terms }) => !selectsNode(terms, host.name, host.labels));
    return (
      this.unselected(host) ??
      this.untolerated(host) ??
      (volume && `the node affinity of the volume of its PersistentVolumeClaim ${volume.pvc}`) ??
      this.others.find((other) => !other.admits(host))?.refusal(host)
    );
  }

  unselected({ name, labels }: Host): string | undefined {
    const { nodeSelector, affinity } = this.spec;
    for (const key in nodeSelector)
      if (labels[key] !== nodeSelector[key]) return `its node selector ${key}=${nodeSelector[key] ?? ''}`;
    const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
    if (!terms || selectsNode(terms, name, labels)) return undefined;
    const keys = terms
      .flatMap(({ matchExpressions = [], matchFields = [] }) => [...matchExpressions, ...matchFields])
      .map(({ key }) => key);
    return `its node affinity for ${[...new Set(keys)].join(', ')}`;
  }

  untolerated({ taints }: Host): string | undefined {
    const taint = taints.find((each) => each.effect !== 'PreferNoSchedule' && !this.tolerates(each));
    return taint && `the taint ${taint.key}, which it does not tolerate`;
  }

  /** Scores a node by preferred affinity and untolerated taints. Higher is better. */
  preference({ name, labels, taints }: Host): number {
    const liked = (this.spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [])
      .filter(({ preference = {} }) => selectsNode([preference], name, labels))
      .reduce((total, { weight }) => total + weight, 0);
    return liked - 100 * taints.filter((taint) => !this.tolerates(taint)).length;
  }

  private tolerates(taint: Taint): boolean {
    return this.spec.tolerations?.some((toleration) => covers(toleration, taint)) ?? false;
  }
}

function covers({ key, operator, value, effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === 'Exists' || (value ?? '') === (taint.value ?? '');
}
