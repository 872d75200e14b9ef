import { controllerOf, nameOf } from '@ebbtide/pods';
import { messageOf } from '@ebbtide/sdk';
import { isBreak, type Work } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import { ensure } from '../ensure';
import type { ClusterState } from '../state';
import type { DurableClaim } from './durable';
import type { NodeFilter } from './node-filter';
import { requestsOf } from './requests';
import type { Resources } from './resources';
import { RuleBook, type Rules, type Spread } from './rules';
import { Tallies, type Tally } from './tallies';
import { Volumes, type PodVolumes } from './volumes';

/** All that decides where a pod may run, its size aside. Pods that are alike share one. */
export interface Profile {
  filter: NodeFilter;
  counts: Tally[];
  avoid: Tally[];
  seek: Tally[];
  spread: Spread[];
  /** What its place depends on, or another pod's affinity does: its very node, a wider domain, or neither. */
  reach: 'host' | 'wide' | 'none';
}

/** A pod, as the packing sees it. */
export interface Item {
  pod: Pod;
  name: string;
  /** The same for the pods of one controller, from plan to plan. */
  kind: string;
  need: Resources;
  priority: number;
  profile: Profile;
  /** Why no node would help it. */
  obstacle: string | undefined;
  /** Which of its volumes is yet to be provisioned. No node is rented for it until then. */
  provisioning: string | undefined;
  durable: readonly DurableClaim[];
  /** Set where it stands for several pods that share a durable volume. */
  members?: readonly Item[];
}

export interface Reading {
  items: Map<Pod, Item>;
  /** Why, for each pod that could not be understood. */
  unreadable: Map<Pod, string>;
  tallies: readonly Tally[];
  rules: RuleBook;
  hasDurableVolumes: boolean;
}

export function* readPods(pods: readonly Pod[], state: ClusterState): Work<Reading> {
  const tallies = new Tallies(state.namespaces ?? []);
  const rules = new RuleBook(tallies);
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
      drafts.push({ pod, need, rules: rules.of(pod, spec, mounted.reaches), mounted });
    } catch (error) {
      unreadable.set(pod, `It can't be understood: ${messageOf(error)}.`);
    }
  }

  // Only now are all the selectors known that could match a pod.
  const profiles = new Map<string, Profile>();
  const items = new Map<Pod, Item>();
  for (const [step, { pod, need, rules: own, mounted }] of drafts.entries()) {
    if (isBreak(step)) yield;
    const labels = pod.metadata?.labels ?? {};
    let key = String(own.id);
    for (const label in labels) if (tallies.labelKeys.has(label)) key += ` ${label}=${labels[label] ?? ''}`;
    const profile = ensure(profiles, key, () => profileOf(own, tallies, labels));
    const [name, controller] = [nameOf(pod), controllerOf(pod)];
    items.set(pod, {
      pod,
      name,
      kind: controller?.uid ?? name,
      need,
      priority: pod.spec?.priority ?? 0,
      profile,
      obstacle: mounted.obstacle,
      provisioning: mounted.provisioning,
      durable: mounted.durable,
    });
  }

  const sought = new Set(profiles.values().flatMap(({ seek }) => seek));
  for (const profile of profiles.values()) {
    const { avoid, seek, spread, counts } = profile;
    const involved = [
      ...avoid,
      ...seek,
      ...spread.map(({ tally }) => tally),
      ...counts.filter((tally) => sought.has(tally)),
    ];
    if (involved.length > 0) profile.reach = involved.some(({ perHost }) => perHost) ? 'host' : 'wide';
  }
  const hasDurableVolumes = drafts.some(({ need }) => need.volumes > 0);
  return { items, unreadable, tallies: tallies.all, rules, hasDurableVolumes };
}

function profileOf(
  { namespace, filter, marks, avoid, seek, spread }: Rules,
  tallies: Tallies,
  labels: Record<string, string>,
): Profile {
  const matches = tallies.matchesOf(namespace, labels);
  return {
    filter,
    counts: [...new Set([...marks, ...matches.map(({ tally }) => tally)])],
    avoid: [...new Set([...avoid, ...matches.flatMap(({ repels }) => repels ?? [])])],
    seek,
    spread,
    reach: 'none',
  };
}
