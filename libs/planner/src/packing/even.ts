import type { Item } from '../pods/items';
import { DIMENSIONS, fits, larger, NOTHING, totalOf } from '../pods/resources';
import type { Tally } from '../pods/tallies';
import { costOfAll, type Bin, type Cost } from './bin';
import { cheapestFor, type Offer } from './catalog';

// A spread over hosts lets a node have more than `maxSkew` pods once every node has some. That takes
// knowing the nodes first, so a few fleets are guessed, and the pods are dealt round each.

const SHAPES_TRIED = 4;
const MIXES = { upToPods: 200, upToNodes: 16, tried: 48 };
const SLACK = [1, 1.03, 1.1, 1.25];

/** The spreads over hosts, if it is they that decide how many nodes there are. */
export function gainsFromEvenness(items: readonly Item[]): Set<Tally> | undefined {
  const [spread, apart] = [new Map<Tally, number>(), new Map<Tally, number>()];
  for (const { profile } of items) {
    if (profile.reach !== 'host') continue;
    for (const { tally, maxSkew } of profile.spread)
      if (tally.perHost) spread.set(tally, (spread.get(tally) ?? 0) + 1 / maxSkew);
    for (const tally of profile.avoid)
      if (tally.perHost && profile.counts.includes(tally)) apart.set(tally, (apart.get(tally) ?? 0) + 1);
  }
  const most = (counts: Map<Tally, number>): number => counts.values().reduce((a, b) => Math.max(a, b), 1);
  return most(spread) > most(apart) ? new Set(spread.keys()) : undefined;
}

/** The nodes that the pods would need without those spreads, and sets of equal nodes, cheapest first. */
export function evenFleets(
  loose: readonly Bin[],
  items: readonly Item[],
  offers: readonly Offer[],
  cost: Cost,
): { offer: Offer }[][] {
  const [total, largest] = [totalOf(items), items.reduce((most, { need }) => larger(most, need), NOTHING)];
  const fewest = items.reduce(
    (most, { profile }) =>
      profile.spread.reduce(
        (own, { tally, minDomains }) =>
          tally.perHost ? Math.max(own, Math.min(minDomains, items.length)) : own,
        most,
      ),
    1,
  );
  const equal = offers
    .filter(({ room }) => fits(largest, room))
    .map((offer) => ({
      offer,
      count: Math.max(fewest, ...DIMENSIONS.map((each) => Math.ceil(total[each] / offer.room[each] || 0))),
    }))
    .sort((a, b) => a.count * cost(a.offer) - b.count * cost(b.offer))
    .slice(0, SHAPES_TRIED)
    .flatMap(({ offer, count }) =>
      [
        ...new Set([
          count + 1,
          ...SLACK.map((slack) => Math.round(count * slack)),
          Math.max(count, loose.length),
        ]),
      ].map((length) => ({ offer, length })),
    )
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
