import { isBreak, type Work } from '@ebbtide/time-slices';
import type { Item, Profile } from '../pods/items';
import type { Host } from '../pods/node-filter';
import { fits, minus, type Resources } from '../pods/resources';
import type { Occupancy } from './occupancy';

/** A node of a fixed size, and the pods that a plan adds to it. */
export interface Seat {
  host: Host;
  room: Resources;
  items: Item[];
}

const MAX_PASSES = 8;

/** Puts pods on nodes that are given. Each placement is one that the scheduler could make at that moment. */
export class Seating {
  /** The pods that were placed, in order. */
  readonly order: Item[] = [];

  constructor(
    readonly occupancy: Occupancy,
    private readonly bars?: (item: Item, seat: Seat) => boolean,
  ) {}

  /** Returns whether the pod could go there. */
  offer(item: Item, seat: Seat): boolean {
    const { need, profile } = item;
    if (
      !fits(need, seat.room) ||
      this.occupancy.refusal(profile, seat.host) ||
      !profile.filter.admits(seat.host) ||
      this.bars?.(item, seat)
    )
      return false;
    seat.room = minus(seat.room, need);
    seat.items.push(item);
    this.occupancy.add(profile, seat.host);
    this.order.push(item);
    return true;
  }

  /** First fit, in the given order. A pod that waits for others gets more tries. Returns those that are left. */
  *seat(items: readonly Item[], seats: readonly Seat[]): Work<Item[]> {
    let left = [...items];
    let work = 0;
    for (let pass = 0; pass < MAX_PASSES && seats.length > 0; pass++) {
      const last = new Map<Profile, { item: Item; at: number }>();
      const failed: Item[] = [];
      for (const item of left) {
        const { profile } = item;
        const mayWait = profile.spread.length + profile.seek.length > 0;
        const before = last.get(profile);
        // A node that refused a pod refuses its twin too. Spread pods go round instead.
        const isTwin =
          before && fits(before.item.need, item.need) && (!this.bars || before.item.kind === item.kind);
        const round = profile.spread.length > 0 && before && before.at < seats.length;
        const [from, end] = round
          ? [before.at + 1, before.at + 1 + seats.length]
          : [isTwin ? before.at : 0, seats.length];
        let at = pass > 0 && !mayWait ? end : from;
        while (at < end && !this.offer(item, seats[at % seats.length] as Seat)) at++;
        last.set(profile, { item, at: at < end ? at % seats.length : seats.length });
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

/** By priority, then those whom rules bind, then the largest. */
export function hardestFirst(items: readonly Item[], scale: Resources): Item[] {
  const keyed = items.map((item) => ({
    item,
    rank: RANK[item.profile.reach],
    size: sizeOf(item.need, scale),
  }));
  return keyed
    .sort((a, b) => b.item.priority - a.item.priority || a.rank - b.rank || b.size - a.size)
    .map(({ item }) => item);
}

export function sizeOf({ cpu, memory }: Resources, scale: Resources): number {
  return cpu / (scale.cpu || 1) + memory / (scale.memory || 1);
}
