import type { Explanation } from '@ebbtide/sdk';
import { finish, type Work } from '@ebbtide/time-slices';
import { PodIndex } from './pod-index';
import { consolidate } from './consolidation';
import { explain } from './explanation';
import { NO_MEMORY, type Memory } from './memory';
import { Model } from './model';
import { NO_PLACEMENT, place, type Placement } from './placement';
import type { Item } from './pods/items';
import { planReplacements, type Release, type Successor } from './replacement';
import { simulateMove } from './move-simulation';
import type { ClusterState } from './state';
import { demandOf } from './staying-awake';

export interface Plan extends Pick<Placement, 'rent' | 'order' | 'unplaced' | 'limited'> {
  /** A node to rent as a replacement for others. Set only when `rent` is empty. */
  successor?: Successor;
  release: Release[];
  /** Why the control plane must stay up, if it must. */
  demand: string | undefined;
  /** To pass to the next plan. */
  memory: Memory;
  /** When to plan again even if nothing in the cluster changes, because a timer runs out. */
  requeueAt?: number;
  explain(): Explanation;
}

/** How long to remember which pods a node was rented for, while its NodeClaim is not in the informer's cache. */
const NOMINATION_GRACE_MS = 60_000;
const DRAIN_RETRY_MS = 5_000;

/** Decides which nodes to rent and which to release, and why. Times are milliseconds since the epoch. */
export function plan(state: ClusterState, now: number, memory = NO_MEMORY): Plan {
  return finish(planning(state, now, memory));
}

/** Like `plan`, but yields often, so that the caller can run it in time slices. */
export function* planning(state: ClusterState, now: number, memory = NO_MEMORY): Work<Plan> {
  const podIndex = yield* PodIndex.build(state, now);
  let read: Model | undefined;
  const model = function* (): Work<Model> {
    return (read ??= yield* Model.read(state, podIndex));
  };
  const anyWaiting = podIndex.waiting.length + podIndex.expected.pods.length + podIndex.spare.length > 0;
  const placement = anyWaiting ? yield* place(yield* model(), memory, now) : NO_PLACEMENT;
  const { rent, assigned } = placement;
  const replacements = planReplacements(state, podIndex, placement, now);

  const release = [...replacements.release];
  const { partial } = replacements;
  if (partial) {
    const others = state.nodes.filter(
      ({ name, state: own }) => own === 'ready' && name !== partial.release.node,
    );
    if ((yield* simulateMove(yield* model(), partial.pods, others))?.left.length === 0)
      release.push(partial.release);
  }
  const spare = new Set(podIndex.spare);
  const keepsNode = ({ pod }: Item): boolean =>
    podIndex.roles.of(pod) === 'demand' && !(placement.starved && spare.has(pod));
  const isBusy = (name: string): boolean =>
    podIndex.demandPods.has(name) || (assigned.get(name)?.some(keepsNode) ?? false);
  const noWork = rent.length === 0 && !state.nodes.some(({ name }) => isBusy(name));
  const idleSince = new Map<string, number>();
  const idleUntil = new Map<string, number>();
  for (const { name, state: own, kept } of state.nodes) {
    // While the cluster has work, a new node may still get some, so its idle time starts only once it is Ready.
    const idle = !isBusy(name) && (own === 'ready' || (own === 'launching' && noWork));
    if (!idle || replacements.notes.has(name) || replacements.release.some(({ node }) => node === name))
      continue;
    const since = memory.idleSince.get(name) ?? now;
    idleSince.set(name, since);
    // The disruption budget of a pod annotated `ebbtide.dev/not-demand` blocks a drain only while another node is
    // Ready. So in an idle cluster, all failed drains are retried at the same moment.
    const retryAt = Math.min(
      kept?.until ?? 0,
      noWork ? since - (since % DRAIN_RETRY_MS) + DRAIN_RETRY_MS : Infinity,
    );
    const until = Math.max(since + state.holdMs, retryAt);
    idleUntil.set(name, until);
    const reason = `It held no work for the cluster's --hold time of ${state.holdMs / 1_000}s.`;
    if (until <= now) release.push({ node: name, reason });
  }

  const arriving = assigned.values().some((items) => items.some(({ pod }) => !spare.has(pod)));
  const changing =
    rent.length + release.length + idleSince.size + replacements.notes.size > 0 ||
    arriving ||
    replacements.successor !== undefined;
  const isSettled = !changing && !placement.limited && state.nodes.every(({ state: own }) => own === 'ready');
  const consolidation = yield* consolidate(state, podIndex, model, memory, isSettled, now);
  release.push(...consolidation.release);

  const existing = new Set(state.nodes.map(({ name }) => name));
  const nominations = new Map(
    [...memory.nominations].filter(([name, { at }]) => existing.has(name) || now < at + NOMINATION_GRACE_MS),
  );
  const waiting = read?.itemsOf(podIndex.waiting) ?? [];
  const demand = demandOf({ state, podIndex, placement, waiting }, memory, now);
  const times = [
    ...[podIndex, placement, consolidation, demand].map(({ requeueAt }) => requeueAt),
    ...idleUntil.values(),
    ...replacements.dueAt.values(),
    ...state.nodes.map(({ kept }) => kept?.until ?? Infinity),
  ].filter((at) => at > now && at < Infinity);
  return {
    rent,
    order: placement.order,
    unplaced: [...placement.unplaced, ...podIndex.blocked],
    limited: placement.limited,
    successor: replacements.successor ?? consolidation.successor,
    release,
    demand: demand.reason,
    memory: {
      idleSince,
      noDemandSince: demand.reason ? undefined : (memory.noDemandSince ?? now),
      awaited: demand.awaited,
      nominations,
      rejections: placement.rejections,
      waiting: podIndex.waiting.length,
      ...consolidation.memory,
    },
    requeueAt: times.length > 0 ? Math.min(...times) : undefined,
    explain: () => explain({ state, podIndex, placement, replacements, consolidation, release, idleUntil }),
  };
}

/** Records which pods each of a plan's new NodeClaims was created for. `names` is in the order of `rent`. */
export function afterRenting({ memory, rent }: Plan, names: readonly string[], now: number): Memory {
  const nominated = rent.flatMap(({ byOwner }, index) =>
    names[index] ? [[names[index], { at: now, byOwner }] as const] : [],
  );
  return { ...memory, nominations: new Map([...memory.nominations, ...nominated]) };
}
