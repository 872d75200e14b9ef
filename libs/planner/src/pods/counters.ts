import { keysOf, selects, type Labels } from '@ebbtide/pods';
import type { Namespace, PodAffinityTerm } from 'kubernetes-types/core/v1';
import type { LabelSelector } from 'kubernetes-types/meta/v1';
import { getOrCreate } from '../collections';
import { HOSTNAME, type Host } from './node-filter';

/** Identifies a count of pods in each domain of a topology. Host ports, affinity and spread are all limits on one. */
export interface PodCounter {
  id: number;
  topologyKey: string;
  perHost: boolean;
  /** The constraint in words, for messages. */
  what: string;
  /** Only these nodes count. */
  eligible?: (host: Host) => boolean;
}

export interface PodSelector {
  labels: LabelSelector | undefined;
  namespaces: readonly string[];
  namespaceSelector?: LabelSelector;
}

/** A pod that matches all the selectors is counted in `counter`, and must avoid domains where `repels` is above 0. */
interface Match {
  selectors: PodSelector[];
  counter: PodCounter;
  repels?: PodCounter;
}

/** Creates each distinct counter once, and finds the counters that include a pod. */
export class PodCounters {
  readonly all: PodCounter[] = [];
  /** The labels that any selector reads. Pods that differ only in others are alike. */
  readonly labelKeys = new Set<string>();
  private readonly byName = new Map<string, PodCounter>();
  /** Indexed by one `key=value` that the selector requires, or by the empty string if it requires none. */
  private readonly matches = new Map<string, Match[]>();
  private readonly namespaceLabels: Map<string | undefined, Labels | undefined>;

  constructor(namespaces: readonly Namespace[]) {
    this.namespaceLabels = new Map(namespaces.map(({ metadata }) => [metadata?.name, metadata?.labels]));
  }

  named(name: string, topologyKey: string, what: string, eligible?: PodCounter['eligible']): PodCounter {
    return getOrCreate(this.byName, `${name} ${topologyKey}`, () => {
      const counter = { id: this.all.length, topologyKey, perHost: topologyKey === HOSTNAME, what, eligible };
      this.all.push(counter);
      return counter;
    });
  }

  /** The counter of the matching pods. `variant` separates counters that differ in more than their selectors. */
  matching(
    selectors: PodSelector[],
    variant: string,
    { topologyKey, what, eligible }: Pick<PodCounter, 'topologyKey' | 'what' | 'eligible'>,
    repels?: PodCounter,
  ): PodCounter {
    const known = this.all.length;
    const counter = this.named(`${variant} ${JSON.stringify(selectors)}`, topologyKey, what, eligible);
    if (counter.id < known) return counter;
    for (const { labels } of selectors) for (const key of keysOf(labels)) this.labelKeys.add(key);
    const required = Object.entries(selectors[0]?.labels?.matchLabels ?? {})[0]?.join('=') ?? '';
    getOrCreate(this.matches, required, () => []).push({ selectors, counter, repels });
    return counter;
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

/** A term's selector, with `matchLabelKeys` and `mismatchLabelKeys` resolved from the pod's own labels. */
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
