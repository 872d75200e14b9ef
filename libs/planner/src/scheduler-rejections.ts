import { findCondition, type Pod } from '@ebbtide/pods';
import type { Rejections, Memory } from './memory';
import type { Model } from './model';
import type { Target } from './packing/assigner';
import type { Item } from './pods/items';
import { fits } from './pods/resources';
import type { ExistingNode } from './state';

/** How long the scheduler has to bind a pod for which the planner sees room. */
const BIND_TIMEOUT_MS = 30_000;
export const MAX_FAILED_NODES = 3;
/** With more pending pods than this, the scheduler may just not have reached a pod yet. */
const BACKLOG = 200;
const NO_REJECTIONS: Rejections = { refusedBy: new Set(), failed: new Set(), waiting: 0 };

export function countByOwner(items: readonly Item[]): Map<string, number> {
  const byOwner = new Map<string, number>();
  for (const { owner } of items) byOwner.set(owner, (byOwner.get(owner) ?? 0) + 1);
  return byOwner;
}

/** Records the nodes on which the scheduler did not bind a pod in time. Plans no longer put such pods there. */
export function updateRejections(
  memory: Memory,
  model: Model,
  waiting: ReadonlyMap<string, number>,
  now: number,
): Map<string, Rejections> {
  const { podIndex } = model;
  const catchingUp = podIndex.waiting.length > BACKLOG && podIndex.waiting.length < memory.waiting;
  const settled = new Map<string, Rejections>();
  for (const [owner, { unbound, ...rejection }] of memory.rejections) {
    const count = waiting.get(owner);
    if (!count) continue;
    if (!unbound || catchingUp || count < rejection.waiting) settled.set(owner, rejection);
    else if (now < unbound.since + BIND_TIMEOUT_MS) settled.set(owner, { ...rejection, unbound });
    else {
      const tookNone = (node: string): boolean =>
        !model.itemsOf(podIndex.demandPods.get(node) ?? []).some((item) => item.owner === owner);
      const failed = unbound.ready.filter(
        (node) => memory.nominations.get(node)?.byOwner.has(owner) && tookNone(node),
      );
      settled.set(owner, {
        ...rejection,
        refusedBy: new Set([...rejection.refusedBy, ...unbound.ready]),
        failed: new Set([...rejection.failed, ...failed]),
      });
    }
  }
  return settled;
}

/** Marks a node as failed if it differs from its shape so much that, even empty, it can't run its nominated pods. */
export function recordShapeMismatches(
  rejections: Map<string, Rejections>,
  { nominations }: Memory,
  empty: readonly Target[],
  unassigned: readonly Item[],
): void {
  const examples = new Map(empty.length > 0 ? unassigned.map((item) => [item.owner, item]) : []);
  for (const { host, room } of empty) {
    for (const owner of nominations.get(host.name)?.byOwner.keys() ?? []) {
      const item = examples.get(owner);
      if (!item || (fits(item.need, room) && item.profile.filter.admits(host))) continue;
      const rejection = rejections.get(owner) ?? NO_REJECTIONS;
      rejections.set(owner, { ...rejection, failed: new Set([...rejection.failed, host.name]) });
    }
  }
}

/** Starts the bind timeout for pods that should be bound by now, and clears the others. Returns the next expiry. */
export function trackUnboundPods(
  rejections: Map<string, Rejections>,
  overdue: readonly Item[],
  waiting: ReadonlyMap<string, number>,
  nodes: readonly ExistingNode[],
  now: number,
): number {
  const unboundOwners = new Set(
    overdue.filter(({ pod }) => schedulerMessage(pod) !== undefined).map(({ owner }) => owner),
  );
  const ready = nodes.filter(({ state }) => state === 'ready').map(({ name }) => name);
  let due = Infinity;
  for (const owner of new Set([...rejections.keys(), ...unboundOwners])) {
    const { unbound = { since: now, ready }, ...rejection } = rejections.get(owner) ?? NO_REJECTIONS;
    rejections.set(owner, {
      ...rejection,
      unbound: unboundOwners.has(owner) ? unbound : undefined,
      waiting: waiting.get(owner) ?? 0,
    });
    if (unboundOwners.has(owner)) due = Math.min(due, unbound.since + BIND_TIMEOUT_MS);
  }
  return due;
}

/** Why the scheduler has not bound a pod. Undefined if it has not tried to yet. */
export function schedulerMessage(pod: Pod): string | undefined {
  const condition = findCondition(pod, 'PodScheduled', 'False');
  if (condition) return `The scheduler says: ${(condition.message ?? condition.reason ?? '').slice(0, 300)}`;
  const name = pod.spec?.schedulerName ?? 'default-scheduler';
  return name === 'default-scheduler' ? undefined : `Its scheduler ${name} has not bound it.`;
}
