import { controllerOf, getsSuccessor, nameOf, whyBudgeted, whyMoveInterrupts } from '@ebbtide/pods';
import type { Work } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import type { Census } from './census';
import type { Memory } from './memory';
import type { Model } from './model';
import { capacityOf } from './packing/catalog';
import { packWithin } from './packing/limits';
import { hardestFirst, Seating, sizeOf } from './packing/seating';
import { headroomOf } from './placement';
import { totalOf } from './pods/resources';
import type { Release, Successor } from './renewal';
import { reseat } from './reseating';
import { priceOf, tidy, type ClusterState, type HeldNode } from './state';
import { whySharersStay } from './volumes/budgets';

/** Of the price of the nodes that go. */
const LEAST_SAVING = 0.1;
/** A node's pods must have been the same for this long, or for the hold if that is longer. */
const STEADY_MS = 30_000;
const LOOK_INTERVAL_MS = 10_000;
/** After an attempt that saved nothing. The demand must also have changed. */
const SETBACK_MS = 1_800_000;
const SINGLES_TRIED = 16;

export interface Consolidation {
  successor?: Successor;
  release: Release[];
  /** By node: why it is not consolidated, and when that changes if time alone changes it. */
  verdicts: Map<string, { reason: string; at?: number }>;
  memory: Pick<Memory, 'steady' | 'look' | 'attempt'>;
  revisitAt: number;
}

interface Move {
  olds: HeldNode[];
  successor?: Pick<Successor, 'shape' | 'zone'>;
  saving: number;
}

/**
 * Moves pods onto fewer or cheaper nodes. The scheduler may not follow, so a move is begun only if the last one
 * did lower the price: with the same demand the price then only falls, and nothing can swing back and forth.
 */
export function* consolidate(
  state: ClusterState,
  census: Census,
  model: () => Work<Model>,
  memory: Memory,
  atRest: boolean,
  now: number,
): Work<Consolidation> {
  const steady = new Map(
    state.nodes.flatMap(({ name, state: own }) => {
      const pods = digest((census.work.get(name) ?? []).map(nameOf));
      const before = memory.steady.get(name);
      return own === 'ready' ? [[name, before?.pods === pods ? before : { pods, since: now }] as const] : [];
    }),
  );
  const result: Consolidation = {
    release: [],
    verdicts: new Map(),
    memory: { steady, look: memory.look, attempt: memory.attempt },
    revisitAt: Infinity,
  };
  if (!atRest) return result;

  const price = priceOf(state.nodes);
  const demand = digest([...census.work.values()].flat().map((pod) => controllerOf(pod)?.uid ?? nameOf(pod)));
  // One that did lower the price is done with.
  if (price < (memory.attempt?.price ?? 0)) result.memory.attempt = undefined;
  const { attempt, look } = result.memory;
  const barredUntil = !attempt ? 0 : attempt.demand === demand ? Infinity : attempt.at + SETBACK_MS;
  const obstacles = new Map<HeldNode, string | undefined>();
  for (const node of state.nodes) yield void obstacles.set(node, whyStays(node, state, census, now));
  const candidates = state.nodes.filter((node) => {
    const steadyAt = (steady.get(node.name)?.since ?? now) + Math.max(STEADY_MS, state.holdMs);
    const obstacle = obstacles.get(node);
    if (obstacle) result.verdicts.set(node.name, { reason: obstacle });
    else if (barredUntil > now)
      result.verdicts.set(node.name, {
        reason: 'The last consolidation saved nothing, so none is tried until the workloads change.',
      });
    else if (steadyAt > now)
      result.verdicts.set(node.name, { reason: 'Its pods have changed lately.', at: steadyAt });
    else return true;
    if (!obstacle) result.revisitAt = Math.min(result.revisitAt, Math.max(barredUntil, steadyAt));
    return false;
  });
  if (candidates.length === 0) return result;

  const subject = JSON.stringify([
    candidates.map(({ name }) => name),
    [...steady.values()],
    headroomOf(state),
    state.spare,
    state.daemons?.length,
  ]);
  if (look && (look.subject === subject || now < look.at + LOOK_INTERVAL_MS)) {
    if (look.subject !== subject) result.revisitAt = Math.min(result.revisitAt, look.at + LOOK_INTERVAL_MS);
    for (const { name } of candidates)
      result.verdicts.set(name, { reason: look.verdicts.get(name) ?? NO_SAVING });
    return result;
  }
  const { move, verdicts } = yield* bestMove(yield* model(), candidates);
  for (const { name } of candidates) result.verdicts.set(name, { reason: verdicts.get(name) ?? NO_SAVING });
  if (!move) return { ...result, memory: { ...result.memory, look: { at: now, subject, verdicts } } };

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
    memory: { steady, attempt: { at: now, price, demand } },
  };
}

const NO_SAVING = 'Moving its pods would not save a tenth of its price.';

function whyStays(
  node: HeldNode,
  { budgets = [] }: ClusterState,
  { bound, roles, volumes, whyPinned }: Census,
  now: number,
): string | undefined {
  if (node.kept && node.kept.until > now) return node.kept.reason;
  const guarded = (pod: Pod): string | undefined =>
    whyMoveInterrupts(pod, roles) ?? whyBudgeted(pod, budgets, getsSuccessor(pod, roles));
  const ending = (pod: Pod): string | undefined =>
    pod.metadata?.deletionTimestamp && `Pod ${nameOf(pod)} is ending.`;
  const pods = (bound.get(node.name) ?? []).filter((pod) => roles.of(pod) !== 'daemon');
  return (
    pods
      .values()
      .map((pod) => whyPinned(pod) ?? guarded(pod) ?? ending(pod))
      .find(Boolean) ?? whySharersStay(pods, budgets, volumes)
  );
}

/** Tries the emptiest nodes alone, and the emptiest few together. */
function* bestMove(
  model: Model,
  candidates: readonly HeldNode[],
): Work<{ move?: Move; verdicts: Map<string, string> }> {
  const usage = ({ name, shape }: HeldNode): number =>
    sizeOf(totalOf(model.itemsOf(model.census.bound.get(name) ?? [])), capacityOf(shape));
  const emptiest = candidates
    .map((node) => ({ node, usage: usage(node) }))
    .sort((a, b) => a.usage - b.usage)
    .map(({ node }) => node);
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

/** A text says which limit keeps a move that would pay from being made. */
function* tryMove(model: Model, olds: HeldNode[]): Work<Move | string | undefined> {
  const { state, census, catalog } = model;
  const staying = state.nodes.filter((node) => !olds.includes(node));
  const pods = olds
    .flatMap(({ name }) => census.bound.get(name) ?? [])
    .filter((pod) => census.roles.of(pod) !== 'daemon');
  const reseated = yield* reseat(model, [...pods, ...census.spare], staying);
  if (!reseated) return undefined;
  const { occupancy, items, left } = reseated;
  const freed = priceOf(olds);
  if (left.length === 0) return { olds, saving: freed };
  if (left.some((item) => catalog.whyNone(item))) return undefined;
  const packing = yield* packWithin(
    { catalog, occupancy },
    left,
    { nodes: 1, price: freed * (1 - LEAST_SAVING) },
    'all or none',
  );
  const offer = packing.bins[0]?.offer;
  if (!offer || packing.left.size > 0) return undefined;
  // The successor is there before any pod moves, and a spread counts it.
  const { shape, zone } = offer;
  const after = yield* model.layOut([...staying, { name: '(successor)', shape, zone, state: 'coming' }]);
  const stranded = yield* new Seating(after.occupancy).seat(hardestFirst(items, catalog.scale), after.seats);
  if (stranded.length > 0) return undefined;
  const headroom = headroomOf(state);
  const limit =
    headroom.nodes < 1 ? 'max-nodes' : offer.price > tidy(headroom.price) ? 'max-price' : undefined;
  if (limit) return `A ${offer.shape.name} would do for less, but ${limit} leaves no room to start it first.`;
  return {
    olds,
    successor: { shape: offer.shape.name, zone: offer.zone },
    saving: tidy(freed - offer.price),
  };
}

/** The same for the same texts in any order. */
function digest(texts: readonly string[]): string {
  let sum = 0;
  for (const text of texts) {
    let hash = 0x811c9dc5;
    for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
    sum = (sum + hash) | 0;
  }
  return `${texts.length}/${sum}`;
}
