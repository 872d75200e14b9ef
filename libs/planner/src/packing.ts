import { fits, minus, sum, type Resources } from './resources';

export interface Item {
  requests: Resources;
}

/** Room on a node that we hold, or could rent. */
export interface Bin<I> {
  room: Resources;
  admits(item: I): boolean;
}

export interface Offer<I> extends Bin<I> {
  price: number;
}

export interface Packing<I, O> {
  bins: { offer: O; items: I[] }[];
  left: I[];
}

/** Past this many trials of an item in a bin, the search only finishes the branch that it is on. */
const SEARCH_BUDGET = 200_000;
const DIMENSIONS = ['cpu', 'memory', 'pods'] as const;

/** Puts into the bin each item, in order, that still fits. */
export function fill<I extends Item>(bin: Bin<I>, items: readonly I[]): { taken: I[]; left: I[] } {
  const taken: I[] = [];
  const left: I[] = [];
  let { room } = bin;
  for (const item of items) {
    const goesIn = fits(item.requests, room) && bin.admits(item);
    if (goesIn) room = minus(room, item.requests);
    (goesIn ? taken : left).push(item);
  }
  return { taken, left };
}

/**
 * The sequence of at most `limit` bins that leaves out the fewest items and, of those, costs least, by
 * branch and bound. Each bin is filled by `fill`, so filling the same bins again in the same order places
 * the same items: a later pass over the nodes in flight finds nothing more to rent.
 */
export function cheapest<I extends Item, O extends Offer<I>>(
  offers: readonly O[],
  items: readonly I[],
  limit: number,
): Packing<I, O> {
  const lowerBound = priceFloor(offers);
  let best: Packing<I, O> & { price: number } = { bins: [], left: [...items], price: 0 };
  let trials = 0;

  const search = (bins: Packing<I, O>['bins'], left: I[], price: number): void => {
    if ((left.length - best.left.length || price - best.price || bins.length - best.bins.length) < 0) {
      best = { bins, left, price };
    }
    if (left.length === 0 || bins.length >= limit) return;
    trials += left.length * offers.length;
    const branches = offers
      .map((offer) => ({ offer, ...fill(offer, left) }))
      .filter(({ taken }) => taken.length > 0)
      .map((branch) => ({ ...branch, value: lowerBound(branch.taken) / branch.offer.price || 0 }))
      .sort((a, b) => b.value - a.value || b.taken.length - a.taken.length);
    for (const [rank, { offer, taken, left: rest }] of branches.entries()) {
      if (rank > 0 && trials > SEARCH_BUDGET) return;
      if (best.left.length === 0 && price + offer.price + lowerBound(rest) > best.price + 1e-9) continue;
      search([...bins, { offer, items: taken }], rest, price + offer.price);
    }
  };

  search([], best.left, 0);
  return { bins: best.bins, left: best.left };
}

/** No set of bins holds these items for less: each resource, at the best rate that any offer has for it. */
function priceFloor<I extends Item>(offers: readonly Offer<I>[]): (items: readonly I[]) => number {
  const rates = DIMENSIONS.map((dimension) => {
    const usable = offers.filter(({ room }) => room[dimension] > 0);
    return {
      dimension,
      rate: usable.length ? Math.min(...usable.map(({ price, room }) => price / room[dimension])) : 0,
    };
  });
  return (items) => {
    const total = sum(items.map(({ requests }) => requests));
    return Math.max(...rates.map(({ dimension, rate }) => total[dimension] * rate));
  };
}
