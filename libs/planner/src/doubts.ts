import type { Pod } from 'kubernetes-types/core/v1';
import type { Doubt, Memory } from './memory';
import type { Item } from './pods/items';
import type { HeldNode } from './state';

/** How long the scheduler gets to bind a pod that we see room for. */
const PATIENCE_MS = 30_000;
export const MAX_STRIKES = 3;

/** The scheduler has the last word: a node on which it does not bind a pod is not counted on for that pod again. */
export function settleDoubts(
  { doubts, meantFor, waiting: before }: Memory,
  waiting: readonly Item[],
  now: number,
): Map<string, Doubt> {
  const kinds = new Set(doubts.size > 0 ? waiting.map(({ kind }) => kind) : []);
  const settled = new Map<string, Doubt>();
  for (const [kind, doubt] of doubts) {
    const { stall, refusedBy, strikes } = doubt;
    if (!kinds.has(kind)) continue;
    // While fewer and fewer pods wait, the scheduler is only behind.
    if (!stall || waiting.length < before) settled.set(kind, { refusedBy, strikes });
    else if (now < stall.since + PATIENCE_MS) settled.set(kind, doubt);
    else {
      const failed = stall.ready.filter(
        (node) => !refusedBy.has(node) && meantFor.get(node)?.kinds.has(kind),
      );
      settled.set(kind, {
        refusedBy: new Set([...refusedBy, ...stall.ready]),
        strikes: strikes + failed.length,
      });
    }
  }
  return settled;
}

/** Starts the clock for the pods that should be bound by now, and stops it for the others. Returns when the first runs out. */
export function noteStalls(
  doubts: Map<string, Doubt>,
  overdue: readonly Item[],
  nodes: readonly HeldNode[],
  now: number,
): number {
  const stalled = new Set(
    overdue.filter(({ pod }) => schedulersWord(pod) !== undefined).map(({ kind }) => kind),
  );
  const ready = nodes.filter(({ state }) => state === 'ready').map(({ name }) => name);
  let due = Infinity;
  for (const kind of new Set([...doubts.keys(), ...stalled])) {
    const {
      stall = { since: now, ready },
      refusedBy = new Set<string>(),
      strikes = 0,
    } = doubts.get(kind) ?? {};
    doubts.set(kind, { stall: stalled.has(kind) ? stall : undefined, refusedBy, strikes });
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
