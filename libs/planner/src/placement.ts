import { MAX_STRIKES, noteStalls, schedulersWord, settleDoubts } from './doubts';
import type { Doubt, Memory } from './memory';
import type { HeldSeat, Model } from './model';
import { packWithin, type Headroom } from './packing/limits';
import { hardestFirst, Seating } from './packing/seating';
import { nameOf } from './pods/demand';
import type { Item } from './pods/items';
import { priceOf, type ClusterState } from './state';
import type { Work } from './work';

export interface Rental {
  shape: string;
  /** Only where a pod's rules depend on it. */
  zone?: string;
  pods: string[];
  /** How many pods of each kind, for the next plan's memory. */
  kinds: Map<string, number>;
}

export interface Placement {
  /** The nodes to rent. */
  rent: Rental[];
  /** By node that is held: the waiting pods that have room there. */
  seated: Map<string, Item[]>;
  /** An order in which the scheduler could bind the pods as planned. */
  order: string[];
  unplaced: { pod: string; reason: string }[];
  /** The limit that bites, and the pods that it leaves waiting. */
  limited?: { limit: 'max-nodes' | 'max-price'; pods: string[] };
  doubts: Map<string, Doubt>;
  revisitAt: number;
}

export const NO_PLACEMENT: Placement = {
  rent: [],
  seated: new Map(),
  order: [],
  unplaced: [],
  doubts: new Map(),
  revisitAt: Infinity,
};

export function headroomOf({ nodes, maxNodes, maxPricePerHour = Infinity }: ClusterState): Headroom {
  return { nodes: maxNodes - nodes.length, price: maxPricePerHour - priceOf(nodes) };
}

/** Puts the waiting pods on the nodes that are held, and the rest on the cheapest that could be rented. */
export function* place(model: Model, memory: Memory, now: number): Work<Placement> {
  const { state, census, catalog } = model;
  const waiting = model.itemsOf(census.waiting);
  const foreseen = new Set(model.itemsOf([...census.expected.pods, ...census.spare]));
  const doubts = settleDoubts(memory, waiting, now);
  const unplaced = census.waiting.flatMap((pod) =>
    model.unreadable.has(pod) ? { pod: nameOf(pod), reason: model.unreadable.get(pod) ?? '' } : [],
  );
  const leaveOut = (item: Item, reason: string): false => {
    if (!foreseen.has(item)) unplaced.push({ pod: item.name, reason });
    return false;
  };

  // Helpers get only the room that demand leaves, or a node would be rented because of them.
  const helping = new Set(waiting.filter(({ pod }) => census.roles.of(pod) === 'helper'));
  for (const item of helping) item.priority = -(2 ** 32);

  const { occupancy, seats } = yield* model.layOut(
    state.nodes.filter(({ state: own }) => own !== 'draining'),
  );
  const seating = new Seating(
    occupancy,
    doubts.size > 0 ? ({ kind }, { host }) => doubts.get(kind)?.refusedBy.has(host.name) ?? false : undefined,
  );
  const willing = [...waiting, ...foreseen].filter((item) => !item.obstacle || leaveOut(item, item.obstacle));
  const unseated =
    seats.length === 0
      ? willing
      : yield* seating.seat(
          seatAsMeant(hardestFirst(willing, catalog.scale), seats, seating, model, memory),
          seats,
        );
  yield;

  const unhurried = new Set(census.expected.pods.filter((pod) => !census.expected.urgent.has(pod)));
  const helpers = new Set<Item>();
  const wanting = unseated.filter((item) => {
    const struck = (doubts.get(item.kind)?.strikes ?? 0) >= MAX_STRIKES;
    const reason = struck
      ? `${MAX_STRIKES} nodes that were rented for it did not take it, so no more are. ${schedulersWord(item.pod) ?? ''}`
      : catalog.whyNone(item);
    if (!reason && helping.has(item)) helpers.add(item);
    return reason ? leaveOut(item, reason.trim()) : !unhurried.has(item.pod);
  });
  // Helpers get room on nodes that are rented anyway, since the scheduler will put them there.
  const packed = wanting.length > helpers.size ? wanting : [];
  const { bins, order, left, limit, barred } = yield* packWithin(
    { catalog, occupancy },
    packed,
    headroomOf(state),
  );
  const rented = bins.filter(({ items }) => items.some((item) => !helpers.has(item)));
  if (helpers.size > 0) {
    const carried = new Set(rented.flatMap(({ items }) => items));
    for (const item of helpers)
      if (!carried.has(item)) leaveOut(item, 'It is marked as not demand, so no node is rented for it.');
  }
  for (const [item, rule] of left)
    if (!helpers.has(item))
      leaveOut(item, `No node that could be rented satisfies ${rule ? `the ${rule.what}` : 'its rules'}.`);
  const waitingOnLimit = barred.filter((item) => !helpers.has(item));
  const ceiling =
    limit === 'nodes' ? `max-nodes is ${state.maxNodes}` : `max-price is ${state.maxPricePerHour} an hour`;
  for (const item of waitingOnLimit) leaveOut(item, `It needs another node, and ${ceiling}.`);

  const settled = seats.filter(
    ({ held }) =>
      held.state === 'ready' && !census.bound.get(held.name)?.some((pod) => census.isLeaving(pod)),
  );
  const overdue = settled.flatMap(({ items }) => items.filter((item) => !foreseen.has(item)));
  return {
    rent: rented.map(({ offer, items }) => ({
      shape: offer.shape.name,
      zone: offer.zone,
      pods: items.map(({ name }) => name),
      kinds: kindsOf(items),
    })),
    seated: new Map(
      seats.flatMap(({ held, items }) => (items.length > 0 ? [[held.name, items] as const] : [])),
    ),
    order: [...seating.order, ...order].map(({ name }) => name),
    unplaced,
    limited:
      waitingOnLimit.length > 0
        ? {
            limit: limit === 'nodes' ? 'max-nodes' : 'max-price',
            pods: waitingOnLimit.map(({ name }) => name),
          }
        : undefined,
    doubts,
    revisitAt: noteStalls(doubts, overdue, state.nodes, now),
  };
}

function kindsOf(items: readonly Item[]): Map<string, number> {
  const kinds = new Map<string, number>();
  for (const { kind } of items) kinds.set(kind, (kinds.get(kind) ?? 0) + 1);
  return kinds;
}

/** Gives each node the pods that it was rented for, or a looser packing of the same pods would ask for more. Returns the others. */
function seatAsMeant(
  items: Item[],
  seats: readonly HeldSeat[],
  seating: Seating,
  model: Model,
  { meantFor }: Memory,
): Item[] {
  const places = new Map<string, HeldSeat[]>();
  const shares = seats.flatMap((seat) => {
    const there = kindsOf(
      meantFor.has(seat.held.name) ? model.itemsOf(model.census.bound.get(seat.held.name) ?? []) : [],
    );
    return [...(meantFor.get(seat.held.name)?.kinds ?? [])].flatMap(([kind, count]) =>
      Array.from({ length: count - (there.get(kind) ?? 0) }, (_, turn) => ({ seat, kind, turn })),
    );
  });
  // Round the nodes, as a spread would have it. They are taken from the end.
  for (const [kind, own] of Map.groupBy(shares, (share) => share.kind))
    places.set(
      kind,
      own
        .sort((a, b) => a.turn - b.turn)
        .map(({ seat }) => seat)
        .reverse(),
    );
  let left = items;
  for (let before = Infinity, pass = 0; left.length < before && pass < 4; pass++) {
    before = left.length;
    left = left.filter((item) => {
      const own = places.get(item.kind) ?? [];
      const at = own.findLastIndex((seat, index) => index >= own.length - 32 && seating.offer(item, seat));
      if (at >= 0) own.splice(at, 1);
      return at < 0;
    });
  }
  return left;
}
