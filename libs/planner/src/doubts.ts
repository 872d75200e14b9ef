import type { Pod } from 'kubernetes-types/core/v1';
import type { Doubt, Memory } from './memory';
import type { Model } from './model';
import type { Seat } from './packing/seating';
import type { Item } from './pods/items';
import { fits } from './pods/resources';
import type { HeldNode } from './state';

/** How long the scheduler gets to bind a pod that we see room for. */
const PATIENCE_MS = 30_000;
export const MAX_STRIKES = 3;
/** More pods than the scheduler gets through in a few seconds. */
const BACKLOG = 200;
const NO_DOUBT: Doubt = { refusedBy: new Set(), failed: new Set(), waiting: 0 };

export function kindsOf(items: readonly Item[]): Map<string, number> {
  const kinds = new Map<string, number>();
  for (const { kind } of items) kinds.set(kind, (kinds.get(kind) ?? 0) + 1);
  return kinds;
}

/** The scheduler has the last word: a node on which it does not bind a pod is not counted on for that pod again. */
export function settleDoubts(
  memory: Memory,
  model: Model,
  waiting: ReadonlyMap<string, number>,
  now: number,
): Map<string, Doubt> {
  const { census } = model;
  const catchingUp = census.waiting.length > BACKLOG && census.waiting.length < memory.waiting;
  const settled = new Map<string, Doubt>();
  for (const [kind, { stall, ...doubt }] of memory.doubts) {
    const count = waiting.get(kind);
    if (!count) continue;
    if (!stall || catchingUp || count < doubt.waiting) settled.set(kind, doubt);
    else if (now < stall.since + PATIENCE_MS) settled.set(kind, { ...doubt, stall });
    else {
      const tookNone = (node: string): boolean =>
        !model.itemsOf(census.work.get(node) ?? []).some((item) => item.kind === kind);
      const failed = stall.ready.filter(
        (node) => memory.meantFor.get(node)?.kinds.has(kind) && tookNone(node),
      );
      settled.set(kind, {
        ...doubt,
        refusedBy: new Set([...doubt.refusedBy, ...stall.ready]),
        failed: new Set([...doubt.failed, ...failed]),
      });
    }
  }
  return settled;
}

/** A node that came out other than its shape, so that even empty it could not run the pods that it was rented for, has failed them too. */
export function noteMisfits(
  doubts: Map<string, Doubt>,
  { meantFor }: Memory,
  empty: readonly Seat[],
  unseated: readonly Item[],
): void {
  const examples = new Map(empty.length > 0 ? unseated.map((item) => [item.kind, item]) : []);
  for (const { host, room } of empty) {
    for (const kind of meantFor.get(host.name)?.kinds.keys() ?? []) {
      const item = examples.get(kind);
      if (!item || (fits(item.need, room) && item.profile.filter.admits(host))) continue;
      const doubt = doubts.get(kind) ?? NO_DOUBT;
      doubts.set(kind, { ...doubt, failed: new Set([...doubt.failed, host.name]) });
    }
  }
}

/** Starts the clock for the pods that should be bound by now, and stops it for the others. Returns when the first runs out. */
export function noteStalls(
  doubts: Map<string, Doubt>,
  overdue: readonly Item[],
  waiting: ReadonlyMap<string, number>,
  nodes: readonly HeldNode[],
  now: number,
): number {
  const stalled = new Set(
    overdue.filter(({ pod }) => schedulersWord(pod) !== undefined).map(({ kind }) => kind),
  );
  const ready = nodes.filter(({ state }) => state === 'ready').map(({ name }) => name);
  let due = Infinity;
  for (const kind of new Set([...doubts.keys(), ...stalled])) {
    const { stall = { since: now, ready }, ...doubt } = doubts.get(kind) ?? NO_DOUBT;
    doubts.set(kind, {
      ...doubt,
      stall: stalled.has(kind) ? stall : undefined,
      waiting: waiting.get(kind) ?? 0,
    });
    if (stalled.has(kind)) due = Math.min(due, stall.since + PATIENCE_MS);
  }
  return due;
}

/** Why the scheduler has not bound a pod. Undefined if it has not looked at it yet. */
export function schedulersWord({ spec, status }: Pod): string | undefined {
  const conditions = Array.isArray(status?.conditions) ? status.conditions : [];
  const condition = conditions.find((each) => each?.type === 'PodScheduled' && each.status === 'False');
  if (condition) return `The scheduler says: ${(condition.message ?? condition.reason ?? '').slice(0, 300)}`;
  const name = spec?.schedulerName ?? 'default-scheduler';
  return name === 'default-scheduler' ? undefined : `Its scheduler ${name} has not bound it.`;
}
