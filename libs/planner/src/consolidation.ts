import { controllerOf, getsSuccessor, nameOf, whyBudgeted, whyMoveInterrupts, type Pod } from '@ebbtide/pods';
import type { Work } from '@ebbtide/time-slices';
import { sortedBy } from './collections';
import type { PodIndex } from './pod-index';
import type { Memory } from './memory';
import type { Model } from './model';
import { capacityOf } from './packing/catalog';
import { packWithin } from './packing/limits';
import { hardestFirst, Assigner, sizeOf } from './packing/assigner';
import { headroomOf } from './placement';
import { totalOf } from './pods/resources';
import type { Release, Successor } from './replacement';
import { simulateMove } from './move-simulation';
import { priceOf, roundPrice, type ClusterState, type ExistingNode } from './state';
import { whySharersStay } from './volumes/budgets';

/** The least saving for which a replacement is rented, as a share of the price of the nodes that it replaces. */
const LEAST_SAVING = 0.1;
/** A node's set of pods must be unchanged for this long, or for the cluster's `--hold` time if that is longer. */
const STABLE_MS = 30_000;
const SEARCH_INTERVAL_MS = 10_000;
/** The wait after a consolidation that did not lower the price. The workloads must also have changed. */
const RETRY_AFTER_FAILURE_MS = 1_800_000;
/** How many of the emptiest nodes are each tried alone. */
const SINGLES_TRIED = 16;

const NO_SAVING = 'Moving its pods would not save a tenth of its price.';
const LAST_FAILED = 'The last consolidation saved nothing, so none is tried until the workloads change.';
const UNSTABLE = 'Its pods changed too recently for it to be consolidated.';

export interface Consolidation {
  successor?: Successor;
  release: Release[];
  /** By node name: why it is not consolidated, and when that reason expires, if it does. */
  verdicts: Map<string, { reason: string; at?: number }>;
  memory: Pick<Memory, 'stablePods' | 'lastSearch' | 'attempt'>;
  requeueAt: number;
}

interface Move {
  olds: ExistingNode[];
  successor?: Pick<Successor, 'shape' | 'zone'>;
  saving: number;
}

/**
 * Moves pods onto fewer or cheaper nodes. The scheduler may place them differently, so a move starts only if the last
 * one lowered the price. With the same workloads the price can then only fall, and cannot oscillate.
 */
export function* consolidate(
  state: ClusterState,
  podIndex: PodIndex,
  model: () => Work<Model>,
  memory: Memory,
  isSettled: boolean,
  now: number,
): Work<Consolidation> {
  const stablePods = new Map(
    state.nodes.flatMap(({ name, state: own }) => {
      const pods = digest((podIndex.demandPods.get(name) ?? []).map(nameOf));
      const before = memory.stablePods.get(name);
      return own === 'ready' ? [[name, before?.pods === pods ? before : { pods, since: now }] as const] : [];
    }),
  );
  const result: Consolidation = {
    release: [],
    verdicts: new Map(),
    memory: { stablePods, lastSearch: memory.lastSearch, attempt: memory.attempt },
    requeueAt: Infinity,
  };
  if (!isSettled) return result;

  const price = priceOf(state.nodes);
  const demand = digest(
    [...podIndex.demandPods.values()].flat().map((pod) => controllerOf(pod)?.uid ?? nameOf(pod)),
  );
  // Forget the last attempt if it lowered the price.
  if (price < (memory.attempt?.price ?? 0)) result.memory.attempt = undefined;
  const { attempt, lastSearch } = result.memory;
  const retryAfterMs = attempt?.demand === demand ? Infinity : RETRY_AFTER_FAILURE_MS;
  const blockedUntil = attempt ? attempt.at + retryAfterMs : 0;
  const candidates: ExistingNode[] = [];
  for (const node of state.nodes) {
    yield;
    const stableAt = (stablePods.get(node.name)?.since ?? now) + Math.max(STABLE_MS, state.holdMs);
    const eligibleAt = Math.max(blockedUntil, stableAt);
    const obstacle = whyStays(node, state, podIndex, now);
    if (obstacle) result.verdicts.set(node.name, { reason: obstacle });
    else if (eligibleAt <= now) candidates.push(node);
    else {
      const verdict = blockedUntil > now ? { reason: LAST_FAILED } : { reason: UNSTABLE, at: stableAt };
      result.verdicts.set(node.name, verdict);
      result.requeueAt = Math.min(result.requeueAt, eligibleAt);
    }
  }
  if (candidates.length === 0) return result;

  const subject = JSON.stringify([
    candidates.map(({ name }) => name),
    [...stablePods.values()],
    headroomOf(state),
    state.spare,
    state.daemons?.length,
  ]);
  if (lastSearch && (lastSearch.subject === subject || now < lastSearch.at + SEARCH_INTERVAL_MS)) {
    if (lastSearch.subject !== subject)
      result.requeueAt = Math.min(result.requeueAt, lastSearch.at + SEARCH_INTERVAL_MS);
    for (const { name } of candidates)
      result.verdicts.set(name, { reason: lastSearch.verdicts.get(name) ?? NO_SAVING });
    return result;
  }
  const { move, verdicts } = yield* bestMove(yield* model(), candidates);
  for (const { name } of candidates) result.verdicts.set(name, { reason: verdicts.get(name) ?? NO_SAVING });
  if (!move) return { ...result, memory: { ...result.memory, lastSearch: { at: now, subject, verdicts } } };

  const replaces = move.olds.map(({ name }) => name);
  const saves = `which saves ${move.saving} an hour`;
  return {
    ...result,
    successor: move.successor && {
      ...move.successor,
      replaces,
      reason: `It replaces ${replaces.slice(0, 10).join(', ')}, ${saves}.`,
    },
    release: move.successor
      ? []
      : replaces.map((node) => ({ node, reason: `Its pods fit on the other nodes, ${saves}.`, evict: true })),
    memory: { stablePods, attempt: { at: now, price, demand } },
  };
}

function whyStays(
  node: ExistingNode,
  { budgets = [] }: ClusterState,
  { bound, roles, volumes, whyPinned }: PodIndex,
  now: number,
): string | undefined {
  if (node.kept && node.kept.until > now) return node.kept.reason;
  const guarded = (pod: Pod): string | undefined =>
    whyMoveInterrupts(pod, roles) ?? whyBudgeted(pod, budgets, getsSuccessor(pod, roles));
  const ending = (pod: Pod): string | undefined =>
    pod.metadata?.deletionTimestamp && `Pod ${nameOf(pod)} is terminating.`;
  const pods = (bound.get(node.name) ?? []).filter((pod) => roles.of(pod) !== 'daemon');
  return (
    pods
      .values()
      .map((pod) => whyPinned(pod) ?? guarded(pod) ?? ending(pod))
      .find(Boolean) ?? whySharersStay(pods, budgets, volumes)
  );
}

/** Tries to remove each of the emptiest nodes alone, and then groups of them. Returns the move that saves most. */
function* bestMove(
  model: Model,
  candidates: readonly ExistingNode[],
): Work<{ move?: Move; verdicts: Map<string, string> }> {
  const usage = ({ name, shape }: ExistingNode): number =>
    sizeOf(totalOf(model.itemsOf(model.podIndex.bound.get(name) ?? [])), capacityOf(shape));
  const emptiest = sortedBy(candidates, usage);
  const sets = emptiest.slice(0, SINGLES_TRIED).map((node) => [node]);
  for (let count = emptiest.length; count > 1; count = count > 8 ? count >> 1 : count - 1)
    sets.push(emptiest.slice(0, count));
  const verdicts = new Map<string, string>();
  let best: Move | undefined;
  for (const olds of sets) {
    const move = yield* tryMove(model, olds);
    if (typeof move === 'string') for (const { name } of olds) verdicts.set(name, move);
    else if (move && move.saving > (best?.saving ?? 0)) best = move;
  }
  return { move: best, verdicts };
}

/** Returns a message in place of a move if the move would save money but a limit forbids it. */
function* tryMove(model: Model, olds: ExistingNode[]): Work<Move | string | undefined> {
  const { state, podIndex, catalog } = model;
  const staying = state.nodes.filter((node) => !olds.includes(node));
  const pods = olds
    .flatMap(({ name }) => podIndex.bound.get(name) ?? [])
    .filter((pod) => podIndex.roles.of(pod) !== 'daemon');
  const simulated = yield* simulateMove(model, [...pods, ...podIndex.spare], staying);
  if (!simulated) return undefined;
  const { occupancy, items, left } = simulated;
  const freed = priceOf(olds);
  if (left.length === 0) return { olds, saving: freed };
  if (left.some((item) => catalog.whyNone(item))) return undefined;
  const cheaper = { nodes: 1, price: freed * (1 - LEAST_SAVING) };
  const packing = yield* packWithin({ catalog, occupancy }, left, cheaper, 'all or none');
  const offer = packing.bins[0]?.offer;
  if (!offer || packing.left.size > 0) return undefined;
  // The replacement exists before any pod moves, so topology spread constraints count it as a domain.
  const { shape, zone } = offer;
  const successor: ExistingNode = { name: '(successor)', shape, zone, state: 'launching' };
  const after = yield* model.simulateNodes([...staying, successor]);
  const sorted = hardestFirst(items, catalog.scale);
  const stranded = yield* new Assigner(after.occupancy).assignAll(sorted, after.targets);
  if (stranded.length > 0) return undefined;
  const headroom = headroomOf(state);
  const limit =
    headroom.nodes < 1 ? 'max-nodes' : offer.price > roundPrice(headroom.price) ? 'max-price' : undefined;
  if (limit)
    return `A ${offer.shape.name} would cost less, but ${limit} leaves no room to start it before this node is released.`;
  return { olds, successor: { shape: shape.name, zone }, saving: roundPrice(freed - offer.price) };
}

/** A hash of the strings that does not depend on their order. */
function digest(texts: readonly string[]): string {
  let sum = 0;
  for (const text of texts) {
    let hash = 0x811c9dc5;
    for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
    sum = (sum + hash) | 0;
  }
  return `${texts.length}/${sum}`;
}
