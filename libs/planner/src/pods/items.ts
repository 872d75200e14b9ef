import { controllerOf, nameOf, type Pod } from '@ebbtide/pods';
import { messageOf } from '@ebbtide/sdk';
import { isBreak, type Work } from '@ebbtide/time-slices';
import { getOrCreate } from '../collections';
import type { ClusterState } from '../state';
import type { DurablePvc } from './durable';
import type { NodeFilter } from './node-filter';
import { requestsOf } from './requests';
import type { Resources } from './resources';
import { RulesCache, type Rules, type Spread } from './rules';
import { PodCounters, type PodCounter } from './counters';
import { Volumes, type PodVolumes } from './volumes';

/** Everything but size that decides where a pod may run. Pods with the same constraints share one Profile. */
export interface Profile {
  filter: NodeFilter;
  counts: PodCounter[];
  avoid: PodCounter[];
  requires: PodCounter[];
  spread: Spread[];
  /** What matters to its constraints and to other pods' affinity: its node, a wider domain such as a zone, or neither. */
  scope: 'host' | 'wide' | 'none';
}

/** A pod, as the packing sees it. */
export interface Item {
  pod: Pod;
  name: string;
  /** The uid of its controller, or else its own name. It is stable from plan to plan. */
  owner: string;
  need: Resources;
  priority: number;
  profile: Profile;
  /** Why it could not run on any node, such as a missing PersistentVolumeClaim. */
  obstacle: string | undefined;
  /** Which of its volumes is yet to be provisioned. No node is rented for it until then. */
  provisioning: string | undefined;
  durable: readonly DurablePvc[];
  /** Set if this item stands for several pods, which share a durable volume and so must be on one node. */
  members?: readonly Item[];
}

export interface ParsedPods {
  items: Map<Pod, Item>;
  /** The error message for each pod whose spec could not be parsed. */
  unreadable: Map<Pod, string>;
  counters: readonly PodCounter[];
  rules: RulesCache;
  hasDurableVolumes: boolean;
}

export function* parsePods(pods: readonly Pod[], state: ClusterState): Work<ParsedPods> {
  const counters = new PodCounters(state.namespaces ?? []);
  const rules = new RulesCache(counters);
  const volumes = new Volumes(state);
  const unreadable = new Map<Pod, string>();
  const drafts: { pod: Pod; need: Resources; rules: Rules; mounted: PodVolumes }[] = [];
  for (const [step, pod] of pods.entries()) {
    if (isBreak(step)) yield;
    try {
      const { spec = { containers: [] } } = pod;
      const mounted = volumes.of(pod);
      const need = requestsOf(spec);
      need.volumes = mounted.durable.length;
      drafts.push({ pod, need, rules: rules.of(pod, spec, mounted.affinities), mounted });
    } catch (error) {
      unreadable.set(pod, `It can't be understood: ${messageOf(error)}.`);
    }
  }

  // Profiles are built in a second loop, because they depend on the selectors of all pods.
  const profiles = new Map<string, Profile>();
  const items = new Map<Pod, Item>();
  for (const [step, { pod, need, rules: own, mounted }] of drafts.entries()) {
    if (isBreak(step)) yield;
    const labels = pod.metadata?.labels ?? {};
    let key = String(own.id);
    for (const label in labels) if (counters.labelKeys.has(label)) key += ` ${label}=${labels[label] ?? ''}`;
    const profile = getOrCreate(profiles, key, () => profileOf(own, counters, labels));
    const [name, controller] = [nameOf(pod), controllerOf(pod)];
    items.set(pod, {
      pod,
      name,
      owner: controller?.uid ?? name,
      need,
      priority: pod.spec?.priority ?? 0,
      profile,
      obstacle: mounted.obstacle,
      provisioning: mounted.provisioning,
      durable: mounted.durable,
    });
  }

  const required = new Set(profiles.values().flatMap(({ requires }) => requires));
  for (const profile of profiles.values()) {
    const { avoid, requires, spread, counts } = profile;
    const involved = [
      ...avoid,
      ...requires,
      ...spread.map(({ counter }) => counter),
      ...counts.filter((counter) => required.has(counter)),
    ];
    if (involved.length > 0) profile.scope = involved.some(({ perHost }) => perHost) ? 'host' : 'wide';
  }
  const hasDurableVolumes = drafts.some(({ need }) => need.volumes > 0);
  return { items, unreadable, counters: counters.all, rules, hasDurableVolumes };
}

function profileOf(
  { namespace, filter, countedIn, avoid, requires, spread }: Rules,
  counters: PodCounters,
  labels: Record<string, string>,
): Profile {
  const matches = counters.matchesOf(namespace, labels);
  return {
    filter,
    counts: [...new Set([...countedIn, ...matches.map(({ counter }) => counter)])],
    avoid: [...new Set([...avoid, ...matches.flatMap(({ repels }) => repels ?? [])])],
    requires,
    spread,
    scope: 'none',
  };
}
