import type { Explanation } from '@ebbtide/sdk';
import { finish, type Work } from '@ebbtide/time-slices';
import { Census } from './census';
import { consolidate } from './consolidation';
import { explain } from './explanation';
import { NO_MEMORY, type Memory } from './memory';
import { Model } from './model';
import { NO_PLACEMENT, place, type Placement } from './placement';
import type { Item } from './pods/items';
import { renew, type Release, type Successor } from './renewal';
import { reseat } from './reseating';
import type { ClusterState } from './state';
import { demandOf } from './staying-awake';

export interface Plan extends Pick<Placement, 'rent' | 'order' | 'unplaced' | 'limited'> {
  /** Only when `rent` is empty. */
  successor?: Successor;
  release: Release[];
  /** Why the control plane must stay up, if it must. */
  demand: string | undefined;
  /** To hand to the next plan. */
  memory: Memory;
  /** When time alone would change the plan. */
  revisitAt?: number;
  explain(): Explanation;
}

/** What a node was rented for is remembered this long even if its claim is not seen. */
const UNSEEN_MS = 60_000;
const ROUND_MS = 5_000;

/** What to rent and what to give back, and why. Times are milliseconds since the epoch. */
export function plan(state: ClusterState, now: number, memory = NO_MEMORY): Plan {
  return finish(planning(state, now, memory));
}

/** The same, in small steps. */
export function* planning(state: ClusterState, now: number, memory = NO_MEMORY): Work<Plan> {
  const census = yield* Census.take(state, now);
  let read: Model | undefined;
  const model = function* (): Work<Model> {
    return (read ??= yield* Model.read(state, census));
  };
  const anyWaiting = census.waiting.length + census.expected.pods.length + census.spare.length > 0;
  const placement = anyWaiting ? yield* place(yield* model(), memory, now) : NO_PLACEMENT;
  const { rent, seated } = placement;
  const renewal = renew(state, census, placement, now);

  const release = [...renewal.release];
  const { partial } = renewal;
  if (partial) {
    const others = state.nodes.filter(
      ({ name, state: own }) => own === 'ready' && name !== partial.release.node,
    );
    if ((yield* reseat(yield* model(), partial.pods, others))?.left.length === 0)
      release.push(partial.release);
  }
  const spare = new Set(census.spare);
  const keepsNode = ({ pod }: Item): boolean =>
    census.roles.of(pod) === 'demand' && !(placement.starved && spare.has(pod));
  const isBusy = (name: string): boolean =>
    census.work.has(name) || (seated.get(name)?.some(keepsNode) ?? false);
  const noWork = rent.length === 0 && !state.nodes.some(({ name }) => isBusy(name));
  const idleSince = new Map<string, number>();
  const idleUntil = new Map<string, number>();
  for (const { name, state: own, kept } of state.nodes) {
    // While the cluster has work, a node gets its chance to take some: its hold starts once it is Ready.
    const idle = !isBusy(name) && (own === 'ready' || (own === 'coming' && noWork));
    if (!idle || renewal.notes.has(name) || renewal.release.some(({ node }) => node === name)) continue;
    const since = memory.idleSince.get(name) ?? now;
    idleSince.set(name, since);
    // A helper's budget keeps a node only beside another. With no work, all are tried again at the same moment.
    const retryAt = Math.min(kept?.until ?? 0, noWork ? since - (since % ROUND_MS) + ROUND_MS : Infinity);
    const until = Math.max(since + state.holdMs, retryAt);
    idleUntil.set(name, until);
    if (until <= now)
      release.push({ node: name, reason: `It held no work for the hold of ${state.holdMs / 1_000}s.` });
  }

  const arriving = seated.values().some((items) => items.some(({ pod }) => !spare.has(pod)));
  const changing =
    rent.length + release.length + idleSince.size + renewal.notes.size > 0 ||
    arriving ||
    renewal.successor !== undefined;
  const atRest = !changing && !placement.limited && state.nodes.every(({ state: own }) => own === 'ready');
  const consolidation = yield* consolidate(state, census, model, memory, atRest, now);
  release.push(...consolidation.release);

  const held = new Set(state.nodes.map(({ name }) => name));
  const meantFor = new Map(
    [...memory.meantFor].filter(([name, { at }]) => held.has(name) || now < at + UNSEEN_MS),
  );
  const waiting = read?.itemsOf(census.waiting) ?? [];
  const demand = demandOf({ state, census, placement, waiting }, memory, now);
  const times = [
    ...[census, placement, consolidation, demand].map(({ revisitAt }) => revisitAt),
    ...idleUntil.values(),
    ...renewal.dueAt.values(),
    ...state.nodes.map(({ kept }) => kept?.until ?? Infinity),
  ].filter((at) => at > now && at < Infinity);
  return {
    rent,
    order: placement.order,
    unplaced: [...placement.unplaced, ...census.aside],
    limited: placement.limited,
    successor: renewal.successor ?? consolidation.successor,
    release,
    demand: demand.reason,
    memory: {
      idleSince,
      noDemandSince: demand.reason ? undefined : (memory.noDemandSince ?? now),
      awaited: demand.awaited,
      meantFor,
      doubts: placement.doubts,
      waiting: census.waiting.length,
      ...consolidation.memory,
    },
    revisitAt: times.length > 0 ? Math.min(...times) : undefined,
    explain: () => explain({ state, census, placement, renewal, consolidation, release, idleUntil }),
  };
}

/** The memory after a plan's nodes were claimed under these names, in the order of `rent`. */
export function afterRenting({ memory, rent }: Plan, names: readonly string[], now: number): Memory {
  const meant = rent.flatMap(({ kinds }, index) =>
    names[index] ? [[names[index], { at: now, kinds }] as const] : [],
  );
  return { ...memory, meantFor: new Map([...memory.meantFor, ...meant]) };
}
