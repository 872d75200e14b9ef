import { createdAt, nameOf } from '@ebbtide/pods';
import type { Work } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import { kindsOf, MAX_STRIKES, noteMisfits, noteStalls, schedulersWord, settleDoubts } from './doubts';
import { coveredUntil, seatAsMeant } from './meant';
import type { Doubt, Memory } from './memory';
import type { Model } from './model';
import { packWithin, type Headroom } from './packing/limits';
import { hardestFirst, Seating } from './packing/seating';
import type { Item } from './pods/items';
import { priceOf, type ClusterState } from './state';
import { Attachments } from './volumes/attachments';
import { membersOf } from './volumes/group';
import { keepsRoomUntil, seatTied, volumeNotes } from './volumes/seating';
import { groupBySharedVolumes } from './volumes/sharing';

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
  /** By pod that has no room on the nodes that are held: what its volumes have to do with that. */
  notes: Map<string, string>;
  /** The limit that bites, and the pods that it leaves waiting. */
  limited?: { limit: 'max-nodes' | 'max-price'; pods: string[] };
  /** Whether a limit leaves a pod waiting. Spare capacity then rents and keeps no node. */
  starved?: boolean;
  doubts: Map<string, Doubt>;
  revisitAt: number;
}

export const NO_PLACEMENT: Placement = {
  rent: [],
  seated: new Map(),
  order: [],
  unplaced: [],
  notes: new Map(),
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
  const foreseen = new Set<Pod>([...census.expected.pods, ...census.spare]);
  const waitingKinds = kindsOf(waiting);
  const doubts = settleDoubts(memory, model, waitingKinds, now);
  const unplaced = census.waiting.flatMap((pod) =>
    model.unreadable.has(pod) ? { pod: nameOf(pod), reason: model.unreadable.get(pod) ?? '' } : [],
  );
  const leaveOut = (item: Item, reason: string): false => {
    for (const { pod, name } of membersOf(item)) if (!foreseen.has(pod)) unplaced.push({ pod: name, reason });
    return false;
  };

  // Helpers get only the room that demand leaves, or a node would be rented because of them.
  const helping = new Set(census.waiting.filter((pod) => census.roles.of(pod) === 'helper'));
  for (const item of model.itemsOf([...helping])) item.priority = -(2 ** 32);

  yield;
  const staying = state.nodes.filter(({ state: own }) => own !== 'draining');
  const { occupancy, seats: all } = yield* model.layOut(staying);
  // The room on a successor that is on its way belongs to the pods that it is to take over.
  const seats = all.filter(
    ({ held }) => held.state === 'ready' || !held.replaces?.some((old) => census.work.has(old)),
  );
  const seating = new Seating(
    occupancy,
    doubts.size > 0 ? ({ kind }, { host }) => doubts.get(kind)?.refusedBy.has(host.name) ?? false : undefined,
  );
  const candidates = [...waiting, ...model.itemsOf([...foreseen])];
  const provisioning = candidates.filter((item) => item.provisioning && !item.obstacle);
  const attachments = new Attachments(model, staying);
  const {
    free: willing,
    tied,
    leftOut,
  } = yield* groupBySharedVolumes(
    candidates.filter((item) => {
      const reason = item.obstacle ?? item.provisioning;
      return !reason || leaveOut(item, reason);
    }),
    [...attachments.returning, ...provisioning],
    attachments,
    catalog,
  );
  // Pods that have only one node to go to are seated first, and again after the pods that they may seek.
  const tiedHelpers = tied.filter(({ item }) => helping.has(item.pod));
  const tiedLeft = seatTied(
    tied.filter(({ item }) => !helping.has(item.pod)),
    seats,
    seating,
  );
  const unseated =
    seats.length === 0
      ? willing
      : yield* seating.seat(
          yield* seatAsMeant(hardestFirst(willing, catalog.scale), seats, seating, model, memory),
          seats,
        );
  for (const { item, reason } of [...leftOut, ...seatTied([...tiedLeft, ...tiedHelpers], seats, seating)])
    leaveOut(item, reason);
  const notes = volumeNotes(unseated, seats);
  yield;

  const empty = seats.filter(
    ({ held, items }) => held.state === 'ready' && items.length === 0 && !census.work.has(held.name),
  );
  noteMisfits(doubts, memory, empty, unseated);
  const covered = coveredUntil(state.nodes, memory);
  const unhurried = new Set(census.expected.pods.filter((pod) => !census.expected.urgent.has(pod)));
  const helpers = new Set<Item>();
  const wanting = unseated.filter((item) => {
    const struck = (doubts.get(item.kind)?.failed.size ?? 0) >= MAX_STRIKES;
    const reason = struck
      ? `${MAX_STRIKES} nodes that were rented for it did not take it, so no more are. ${schedulersWord(item.pod) ?? ''}`
      : catalog.whyNone(item);
    if (!reason && createdAt(item.pod) <= covered)
      return leaveOut(item, 'Nodes that may be meant for it are on their way.');
    if (!reason && helping.has(item.pod)) helpers.add(item);
    return reason ? leaveOut(item, reason.trim()) : membersOf(item).some(({ pod }) => !unhurried.has(pod));
  });
  // Helpers get room on nodes that are rented anyway, since the scheduler will put them there.
  const packed = wanting.length > helpers.size ? wanting : [];
  const { bins, order, left, limit, barred } = yield* packWithin(
    { catalog, occupancy },
    packed,
    headroomOf(state),
  );
  const spare = new Set(model.itemsOf(census.spare));
  const starved = barred.some((item) => !helpers.has(item) && !spare.has(item));
  const rented = bins.filter(({ items }) =>
    items.some((item) => !helpers.has(item) && !(starved && spare.has(item))),
  );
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
    limit === 'nodes'
      ? `max-nodes is ${state.maxNodes}`
      : `max-price is ${state.maxPricePerHour ?? 'not set'} an hour`;
  for (const item of waitingOnLimit) leaveOut(item, `It needs another node, and ${ceiling}.`);

  const settled = seats.filter(
    ({ held }) =>
      held.state === 'ready' && !census.bound.get(held.name)?.some((pod) => census.isLeaving(pod)),
  );
  const overdue = settled.flatMap(({ items, host }) =>
    items
      .flatMap(membersOf)
      .filter((item) => !foreseen.has(item.pod) && !attachments.waitsForDetach(item, host)),
  );
  // These keep the room that is left, so that no node is released in the moment that provisioning takes.
  const keeping = provisioning.filter((item) => foreseen.has(item.pod) || now < keepsRoomUntil(item));
  yield* new Seating(occupancy).seat(hardestFirst(keeping, catalog.scale), seats);
  const lapsesAt = keeping
    .map(keepsRoomUntil)
    .reduce((first, at) => (at > now ? Math.min(first, at) : first), Infinity);
  return {
    rent: rented.map(({ offer, items }) => ({
      shape: offer.shape.name,
      zone: offer.zone,
      pods: items.flatMap(membersOf).map(({ name }) => name),
      kinds: kindsOf(items),
    })),
    seated: new Map(
      seats.flatMap(({ held, items }) =>
        items.length > 0 ? [[held.name, items.flatMap(membersOf)] as const] : [],
      ),
    ),
    order: [...seating.order, ...order].flatMap(membersOf).map(({ name }) => name),
    unplaced,
    notes,
    limited:
      waitingOnLimit.length > 0
        ? {
            limit: limit === 'nodes' ? 'max-nodes' : 'max-price',
            pods: waitingOnLimit
              .filter((item) => !starved || !spare.has(item))
              .flatMap(membersOf)
              .map(({ name }) => name),
          }
        : undefined,
    starved,
    doubts,
    revisitAt: Math.min(lapsesAt, noteStalls(doubts, overdue, waitingKinds, state.nodes, now)),
  };
}
