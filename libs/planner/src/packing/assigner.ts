import { isBreak, type Work } from '@ebbtide/time-slices';
import type { Item, Profile } from '../pods/items';
import type { Host } from '../pods/node-filter';
import { fits, minus, type Resources } from '../pods/resources';
import type { Occupancy } from './occupancy';

/** A node of a fixed size that pods can be assigned to, and the pods that a plan adds to it. */
export interface Target {
  host: Host;
  room: Resources;
  items: Item[];
}

const MAX_PASSES = 8;

/** Assigns pods to given nodes. Each assignment is one that the scheduler could make at that moment. */
export class Assigner {
  /** The pods that were placed, in order. */
  readonly order: Item[] = [];

  constructor(
    readonly occupancy: Occupancy,
    private readonly isRejected?: (item: Item, target: Target) => boolean,
  ) {}

  /** Assigns the pod to the node if it may run there, and returns whether it did. */
  tryAssign(item: Item, target: Target): boolean {
    const { need, profile } = item;
    if (
      !fits(need, target.room) ||
      this.occupancy.refusal(profile, target.host) ||
      !profile.filter.admits(target.host) ||
      this.isRejected?.(item, target)
    )
      return false;
    target.room = minus(target.room, need);
    target.items.push(item);
    this.occupancy.add(profile, target.host);
    this.order.push(item);
    return true;
  }

  /** First fit, in order. Pods with affinity or spread constraints are retried. Returns the unassigned pods. */
  *assignAll(items: readonly Item[], targets: readonly Target[]): Work<Item[]> {
    let left = [...items];
    let work = 0;
    for (let pass = 0; pass < MAX_PASSES && targets.length > 0; pass++) {
      const last = new Map<Profile, { item: Item; at: number }>();
      const failed: Item[] = [];
      for (const item of left) {
        const { profile } = item;
        const mayWait = profile.spread.length + profile.requires.length > 0;
        const before = last.get(profile);
        // Skip the nodes that refused an earlier pod that had the same constraints and was no larger. Pods with a
        // topology spread constraint go round-robin.
        const isTwin =
          before &&
          fits(before.item.need, item.need) &&
          (!this.isRejected || before.item.owner === item.owner);
        const round = profile.spread.length > 0 && before && before.at < targets.length;
        const [from, end] = round
          ? [before.at + 1, before.at + 1 + targets.length]
          : [isTwin ? before.at : 0, targets.length];
        let at = pass > 0 && !mayWait ? end : from;
        while (at < end && !this.tryAssign(item, targets[at % targets.length] as Target)) at++;
        last.set(profile, { item, at: at < end ? at % targets.length : targets.length });
        if (at >= end) failed.push(item);
        work += 1 + ((at - from) >> 4);
        if (isBreak(work) || work > 255) yield void (work = 0);
      }
      if (failed.length === left.length || failed.length === 0) return failed;
      left = failed;
    }
    return left;
  }
}

const RANK = { host: 0, wide: 1, none: 2 };

/** Sorts by priority, then puts pods with constraints on other pods first, and then the largest. */
export function hardestFirst(items: readonly Item[], scale: Resources): Item[] {
  const keyed = items.map((item) => ({
    item,
    rank: RANK[item.profile.scope],
    size: sizeOf(item.need, scale),
  }));
  return keyed
    .sort((a, b) => b.item.priority - a.item.priority || a.rank - b.rank || b.size - a.size)
    .map(({ item }) => item);
}

export function sizeOf({ cpu, memory }: Resources, scale: Resources): number {
  return cpu / (scale.cpu || 1) + memory / (scale.memory || 1);
}
