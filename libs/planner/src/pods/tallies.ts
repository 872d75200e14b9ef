import { keysOf, selects, type Labels } from '@ebbtide/pods';
import type { Namespace, PodAffinityTerm } from 'kubernetes-types/core/v1';
import type { LabelSelector } from 'kubernetes-types/meta/v1';
import { ensure } from '../ensure';
import { HOSTNAME, type Host } from './node-filter';

/** A count of some pods in each domain of a topology. Ports, affinity and spread are all rules about one. */
export interface Tally {
  id: number;
  topologyKey: string;
  perHost: boolean;
  /** The rule, for a reason. */
  what: string;
  /** Only these nodes count. */
  eligible?: (host: Host) => boolean;
}

export interface PodSelector {
  labels: LabelSelector | undefined;
  namespaces: readonly string[];
  namespaceSelector?: LabelSelector;
}

/** A pod that all the selectors match is counted in the tally, and must keep away from where `repels` is not 0. */
interface Match {
  selectors: PodSelector[];
  tally: Tally;
  repels?: Tally;
}

/** Makes each distinct tally once, and finds those that count a pod. */
export class Tallies {
  readonly all: Tally[] = [];
  /** The labels that any selector reads. Pods that differ only in others are alike. */
  readonly labelKeys = new Set<string>();
  private readonly byName = new Map<string, Tally>();
  /** By a label that the selector requires, or under the empty key. */
  private readonly matches = new Map<string, Match[]>();
  private readonly namespaceLabels: Map<string | undefined, Labels | undefined>;

  constructor(namespaces: readonly Namespace[]) {
    this.namespaceLabels = new Map(namespaces.map(({ metadata }) => [metadata?.name, metadata?.labels]));
  }

  named(name: string, topologyKey: string, what: string, eligible?: Tally['eligible']): Tally {
    return ensure(this.byName, `${name} ${topologyKey}`, () => {
      const tally = { id: this.all.length, topologyKey, perHost: topologyKey === HOSTNAME, what, eligible };
      this.all.push(tally);
      return tally;
    });
  }

  /** The tally of the pods that match. `variant` tells apart those that differ in more than their selectors. */
  matching(
    selectors: PodSelector[],
    variant: string,
    rule: Pick<Tally, 'topologyKey' | 'what' | 'eligible'>,
    repels?: Tally,
  ): Tally {
    const known = this.all.length;
    const tally = this.named(
      `${variant} ${JSON.stringify(selectors)}`,
      rule.topologyKey,
      rule.what,
      rule.eligible,
    );
    if (tally.id < known) return tally;
    for (const { labels } of selectors) for (const key of keysOf(labels)) this.labelKeys.add(key);
    const required = Object.entries(selectors[0]?.labels?.matchLabels ?? {})[0]?.join('=') ?? '';
    ensure(this.matches, required, () => []).push({ selectors, tally, repels });
    return tally;
  }

  matchesOf(namespace: string, labels: Labels): Match[] {
    const ofNamespace = { 'kubernetes.io/metadata.name': namespace, ...this.namespaceLabels.get(namespace) };
    const matches = (selector: PodSelector): boolean =>
      (selector.namespaces.includes(namespace) || selects(selector.namespaceSelector, ofNamespace)) &&
      selects(selector.labels, labels);
    return ['', ...Object.entries(labels).map((pair) => pair.join('='))]
      .flatMap((key) => this.matches.get(key) ?? [])
      .filter(({ selectors }) => selectors.every(matches));
  }
}

/** With the keys whose values are taken from the pod itself. */
export function selectorOf(
  term: Omit<PodAffinityTerm, 'topologyKey'> & { matchLabelKeys?: string[]; mismatchLabelKeys?: string[] },
  namespace: string,
  own: Labels,
): PodSelector {
  const like = (keys: string[] = [], operator: string): NonNullable<LabelSelector['matchExpressions']> =>
    keys.flatMap((key) => (own[key] === undefined ? [] : { key, operator, values: [own[key]] }));
  const { labelSelector, namespaces = [], namespaceSelector } = term;
  const matchExpressions = [
    ...(labelSelector?.matchExpressions ?? []),
    ...like(term.matchLabelKeys, 'In'),
    ...like(term.mismatchLabelKeys, 'NotIn'),
  ];
  return {
    labels: labelSelector && { matchLabels: labelSelector.matchLabels, matchExpressions },
    namespaces: namespaces.length === 0 && !namespaceSelector ? [namespace] : namespaces,
    namespaceSelector,
  };
}
