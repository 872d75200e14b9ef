import { isBreak, type Work } from '@ebbtide/time-slices';
import { kindsOf } from './doubts';
import type { Memory } from './memory';
import type { HeldSeat, Model } from './model';
import type { Seating } from './packing/seating';
import type { Item } from './pods/items';
import type { HeldNode } from './state';

// A looser packing of the same pods would ask for more nodes, so each node is given the pods that it was rented for.

const MAX_PASSES = 4;
const SEATS_TRIED = 32;

/** Returns the other pods. */
export function* seatAsMeant(
  items: Item[],
  seats: readonly HeldSeat[],
  seating: Seating,
  model: Model,
  { meantFor }: Memory,
): Work<Item[]> {
  const shares = seats.flatMap((seat) => {
    const { name } = seat.held;
    const there = kindsOf(meantFor.has(name) ? model.itemsOf(model.census.bound.get(name) ?? []) : []);
    return [...(meantFor.get(name)?.kinds ?? [])].flatMap(([kind, count]) =>
      Array.from({ length: count - (there.get(kind) ?? 0) }, (_, turn) => ({ seat, kind, turn })),
    );
  });
  // Round the nodes, as a spread would have it. They are taken from the end.
  const places = Map.groupBy(shares.sort((a, b) => a.turn - b.turn).reverse(), ({ kind }) => kind);
  let left = items;
  for (let pass = 0; pass < MAX_PASSES && places.size > 0; pass++) {
    const failed: Item[] = [];
    for (const [step, item] of left.entries()) {
      if (isBreak(step)) yield;
      const own = places.get(item.kind) ?? [];
      const tried = own.slice(-SEATS_TRIED);
      const at = tried.findLastIndex(({ seat }) => seating.offer(item, seat));
      if (at >= 0) own.splice(own.length - tried.length + at, 1);
      else failed.push(item);
    }
    if (failed.length === left.length) break;
    left = failed;
  }
  return left;
}

/** After a restart it is not known what the nodes on their way are for. A pod made up to this time may have its place on one. */
export function coveredUntil(nodes: readonly HeldNode[], { meantFor }: Memory): number {
  const unknown = nodes.filter(
    ({ name, state, node, replaces }) => state === 'coming' && !node && !replaces && !meantFor.has(name),
  );
  return Math.max(-Infinity, ...unknown.map(({ claimedAt = -Infinity }) => claimedAt));
}
