import { isBreak, type Work } from '@ebbtide/time-slices';
import type { PodCounter } from '../pods/counters';
import type { Item } from '../pods/items';
import { fits, totalOf } from '../pods/resources';
import { Assigner, type Target } from './assigner';
import type { Catalog, Offer } from './catalog';
import type { Occupancy } from './occupancy';

export interface PackingInput {
  catalog: Catalog;
  /** The pods on the existing nodes. Packing does not modify it. */
  occupancy: Occupancy;
}

export interface Packing {
  bins: { offer: Offer; items: Item[] }[];
  /** An order in which the scheduler could bind the pods to these nodes. */
  order: readonly Item[];
  /** The unplaced pods, each with the constraint that excluded it, if that is known. */
  left: Map<Item, PodCounter | undefined>;
}

/**
 * Checks a draft by binding its pods one at a time, with all its nodes present and every constraint enforced. A pod
 * that may not go to its node in the draft, or that has none, goes to any node that can take it.
 */
export function* simulateScheduling(
  { occupancy }: Pick<PackingInput, 'occupancy'>,
  draft: Packing,
): Work<Packing> {
  const assigner = new Assigner(occupancy.copy());
  const targetOf = new Map<Item, Target>();
  const targets = draft.bins.map(({ offer, items }, index) => {
    const host = { ...offer.host, name: `(new ${index})` };
    const target = { offer, host, room: offer.room, items: [] as Item[] };
    assigner.occupancy.addHost(target.host);
    for (const { profile } of offer.family.daemons) assigner.occupancy.add(profile, target.host);
    for (const item of items) targetOf.set(item, target);
    return target;
  });
  const displaced: Item[] = [];
  for (const [step, item] of draft.order.entries()) {
    if (isBreak(step)) yield;
    const target = targetOf.get(item);
    if (!target || !assigner.tryAssign(item, target)) displaced.push(item);
  }
  const left = yield* assigner.assignAll([...displaced, ...draft.left.keys()], targets);
  const ruleOf = (item: Item): PodCounter | undefined =>
    draft.left.get(item) ??
    assigner.occupancy.refusal(item.profile, (targetOf.get(item) ?? targets[0])?.host ?? NOWHERE);
  const packing = {
    bins: targets.filter(({ items }) => items.length > 0),
    order: assigner.order,
    left: new Map(left.map((item) => [item, ruleOf(item)])),
  };
  // A node that got no pod is not rented. Other placements may have depended on it, so simulate again without it.
  if (packing.bins.length === targets.length || packing.bins.length === 0) return packing;
  return yield* simulateScheduling({ occupancy }, packing);
}

const NOWHERE = { name: '', labels: {}, taints: [] };

/** Applies soft preferences: switches each node to the offer that its pods prefer, among equivalent ones that cost no more. */
export function withPreferences({ catalog }: PackingInput, packing: Packing): Packing {
  const anySoftTaint = catalog.offers.some(({ host }) =>
    host.taints.some(({ effect }) => effect === 'PreferNoSchedule'),
  );
  const spreads = packing.order.some(({ profile }) => profile.spread.length > 0);
  const bins = packing.bins.map(({ offer, items }) => {
    if (!anySoftTaint && !items.some(({ profile }) => profile.filter.hasPreferences)) return { offer, items };
    const [load, filters] = [totalOf(items), Map.groupBy(items, ({ profile }) => profile.filter)];
    const liking = ({ host }: Offer): number =>
      [...filters].reduce((total, [filter, own]) => total + filter.preference(host) * own.length, 0);
    // Another offer's labels must not change which topology spread constraints count the node as a domain.
    const alike = (other: Offer): boolean =>
      other.family === offer.family &&
      (!spreads ||
        packing.order.every(({ profile: { spread } }) =>
          spread.every(({ counter }) => counter.eligible?.(other.host) === counter.eligible?.(offer.host)),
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
