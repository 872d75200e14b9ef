import { isBreak, type Work } from '@ebbtide/time-slices';
import type { Item } from '../pods/items';
import { fits, totalOf } from '../pods/resources';
import type { Tally } from '../pods/tallies';
import type { Offer } from './catalog';
import type { Site } from './packer';
import { Seating, type Seat } from './seating';

export interface Packing {
  bins: { offer: Offer; items: Item[] }[];
  /** An order in which the scheduler could bind the pods so. */
  order: readonly Item[];
  /** With the rule that stopped each, where one is known. */
  left: Map<Item, Tally | undefined>;
}

/**
 * Binds a draft's pods one by one, with all its nodes there and every rule in force. A pod that may not go
 * where the draft has it, or that the draft has nowhere, goes wherever it can.
 */
export function* rehearse({ occupancy }: Pick<Site, 'occupancy'>, draft: Packing): Work<Packing> {
  const seating = new Seating(occupancy.copy());
  const seatOf = new Map<Item, Seat>();
  const seats = draft.bins.map(({ offer, items }, index) => {
    const seat = {
      offer,
      host: { ...offer.host, name: `(new ${index})` },
      room: offer.room,
      items: [] as Item[],
    };
    seating.occupancy.addHost(seat.host);
    for (const { profile } of offer.family.daemons) seating.occupancy.add(profile, seat.host);
    for (const item of items) seatOf.set(item, seat);
    return seat;
  });
  const misfits: Item[] = [];
  for (const [step, item] of draft.order.entries()) {
    if (isBreak(step)) yield;
    const seat = seatOf.get(item);
    if (!seat || !seating.offer(item, seat)) misfits.push(item);
  }
  const left = yield* seating.seat([...misfits, ...draft.left.keys()], seats);
  const ruleOf = (item: Item): Tally | undefined =>
    draft.left.get(item) ??
    seating.occupancy.refusal(item.profile, (seatOf.get(item) ?? seats[0])?.host ?? NOWHERE);
  const packing = {
    bins: seats.filter(({ items }) => items.length > 0),
    order: seating.order,
    left: new Map(left.map((item) => [item, ruleOf(item)])),
  };
  // A node that got no pod is not rented, and the others may have leaned on it.
  if (packing.bins.length === seats.length || packing.bins.length === 0) return packing;
  return yield* rehearse({ occupancy }, packing);
}

const NOWHERE = { name: '', labels: {}, taints: [] };

/** Gives each node the offer that its pods like best, of those that cost no more and that no rule tells from its own. */
export function withPreferences({ catalog }: Site, packing: Packing): Packing {
  const anySoftTaint = catalog.offers.some(({ host }) =>
    host.taints.some(({ effect }) => effect === 'PreferNoSchedule'),
  );
  const spreads = packing.order.some(({ profile }) => profile.spread.length > 0);
  const bins = packing.bins.map(({ offer, items }) => {
    if (!anySoftTaint && !items.some(({ profile }) => profile.filter.hasPreferences)) return { offer, items };
    const [load, filters] = [totalOf(items), Map.groupBy(items, ({ profile }) => profile.filter)];
    const liking = ({ host }: Offer): number =>
      [...filters].reduce((total, [filter, own]) => total + filter.preference(host) * own.length, 0);
    // Other labels could make the node count for a spread that it did not count for.
    const alike = (other: Offer): boolean =>
      other.family === offer.family &&
      (!spreads ||
        packing.order.every(({ profile: { spread } }) =>
          spread.every(({ tally }) => tally.eligible?.(other.host) === tally.eligible?.(offer.host)),
        ));
    const better = catalog.offers
      .filter(
        (other) =>
          other.price <= offer.price &&
          liking(other) > liking(offer) &&
          fits(load, other.room) &&
          filters.keys().every((filter) => filter.admits(other.host)),
      )
      .sort((a, b) => liking(b) - liking(a));
    return { offer: better.find(alike) ?? offer, items };
  });
  return { ...packing, bins };
}
