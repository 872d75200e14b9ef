import type { Item } from '../pods/items';
import { DIMENSIONS, fits, larger, NOTHING, totalOf } from '../pods/resources';
import type { PodCounter } from '../pods/counters';
import { costOfAll, type Bin, type Cost } from './bin';
import { cheapestFor, type Offer } from './catalog';

// A topology spread over hostnames lets a node have more than `maxSkew` pods once every node has some. That requires
// knowing the nodes first, so several fleets are proposed, and the pods are assigned round-robin on each.

const SHAPES_TRIED = 4;
const MIXES = { upToPods: 200, upToNodes: 16, tried: 48 };
const SLACK = [1, 1.03, 1.1, 1.25];

/** The spread constraints over hostnames, if they force more nodes than any anti-affinity does. */
export function dominantHostSpreads(items: readonly Item[]): Set<PodCounter> | undefined {
  const [spread, apart] = [new Map<PodCounter, number>(), new Map<PodCounter, number>()];
  for (const { profile } of items) {
    if (profile.scope !== 'host') continue;
    for (const { counter, maxSkew } of profile.spread)
      if (counter.perHost) spread.set(counter, (spread.get(counter) ?? 0) + 1 / maxSkew);
    for (const counter of profile.avoid)
      if (counter.perHost && profile.counts.includes(counter))
        apart.set(counter, (apart.get(counter) ?? 0) + 1);
  }
  const most = (counts: Map<PodCounter, number>): number =>
    counts.values().reduce((a, b) => Math.max(a, b), 1);
  return most(spread) > most(apart) ? new Set(spread.keys()) : undefined;
}

/** Proposes fleets to try: the nodes that the pods would need without those spreads, and sets of equal nodes. */
export function evenFleets(
  loose: readonly Bin[],
  items: readonly Item[],
  offers: readonly Offer[],
  cost: Cost,
): { offer: Offer }[][] {
  const [total, largest] = [totalOf(items), items.reduce((most, { need }) => larger(most, need), NOTHING)];
  let fewest = 1;
  for (const { profile } of items)
    for (const { counter, minDomains } of profile.spread)
      if (counter.perHost) fewest = Math.max(fewest, Math.min(minDomains, items.length));
  const equal = offers
    .filter(({ room }) => fits(largest, room))
    .map((offer) => ({
      offer,
      count: Math.max(fewest, ...DIMENSIONS.map((each) => Math.ceil(total[each] / offer.room[each] || 0))),
    }))
    .sort((a, b) => a.count * cost(a.offer) - b.count * cost(b.offer))
    .slice(0, SHAPES_TRIED)
    .flatMap(({ offer, count }) => {
      const withSlack = SLACK.map((slack) => Math.round(count * slack));
      const lengths = new Set([count + 1, ...withSlack, Math.max(count, loose.length)]);
      return Array.from(lengths, (length) => ({ offer, length }));
    })
    .sort((a, b) => a.length * cost(a.offer) - b.length * cost(b.offer));
  const roomiest = loose.reduce((most, { load }) => larger(most, load), NOTHING);
  const levelled = loose.map((bin) => ({ offer: cheapestFor(roomiest, bin.choice.best) ?? bin.offer }));
  // Fleets that end in a few smaller nodes.
  const mixed = (items.length <= MIXES.upToPods ? equal : [])
    .filter(({ length }) => length <= MIXES.upToNodes)
    .flatMap(({ offer, length }) =>
      offers
        .filter(({ price }) => price < offer.price)
        .slice(-2)
        .flatMap((smaller) =>
          Array.from({ length: length - 1 }, (_, last) =>
            Array.from({ length }, (__, at) => ({ offer: at > last ? smaller : offer })),
          ),
        ),
    )
    .filter((fleet) => fits(total, totalOf(fleet.map(({ offer }) => ({ need: offer.room })))))
    .sort((a, b) => costOfAll(a, cost) - costOfAll(b, cost))
    .slice(0, MIXES.tried);
  return [
    ...mixed,
    [...loose],
    ...equal.map(({ offer, length }) => Array.from({ length }, () => ({ offer }))),
    levelled,
  ];
}
