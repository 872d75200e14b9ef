import type { Work } from '@ebbtide/time-slices';
import type { Item } from '../pods/items';
import { DIMENSIONS, totalOf } from '../pods/resources';
import { priceOf, roundPrice } from '../state';
import { hardestFirst, sizeOf } from './assigner';
import { areFewAndUnconstrained, cheapestOn } from './capped';
import { pack } from './packer';
import { simulateScheduling, withPreferences, type Packing, type PackingInput } from './simulation';

/** How many more nodes, and how much more price an hour, the cluster's limits allow. */
export interface Headroom {
  nodes: number;
  price: number;
}

export interface LimitedPacking extends Packing {
  /** The limit that leaves the pods in `overLimit` without a node. */
  limit?: keyof Headroom;
  overLimit: Item[];
}

/** Extra costs for each node that lead to fewer nodes, as multiples of the highest offer's price. */
const CHARGES = [0.01, 0.05, 0.25, 1, 100];
/** How many kinds of pod that don't fit are skipped, before the remaining pods get only the room that is left. */
const MAX_SKIPS = 6;

/** The cheapest nodes within the limits. If not all pods fit, those of the highest priority do, and then the smallest. */
export function* packWithin(
  input: PackingInput,
  items: readonly Item[],
  headroom: Headroom,
  mode?: 'all or none',
): Work<LimitedPacking> {
  const { offers, scale, highestPrice } = input.catalog;
  const nothing: Packing = { bins: [], order: [], left: new Map() };
  if (items.length === 0) return { ...nothing, overLimit: [] };
  if (headroom.nodes <= 0) return { ...nothing, limit: 'nodes', overLimit: [...items] };
  if (offers.every(({ price }) => roundPrice(price) > roundPrice(headroom.price)))
    return { ...nothing, limit: 'price', overLimit: [...items] };
  const exceededLimit = ({ bins }: Packing): keyof Headroom | undefined => {
    if (priceOf(bins.map(({ offer }) => offer)) > roundPrice(headroom.price)) return 'price';
    return bins.length > headroom.nodes ? 'nodes' : undefined;
  };

  function* attempt(some: readonly Item[], charges: number[]): Work<Packing> {
    const sorted = hardestFirst(some, scale);
    let packing = yield* pack(input, sorted, 0);
    if (exceededLimit(packing) !== 'nodes') return packing;
    if (areFewAndUnconstrained(sorted)) {
      const capped = cheapestOn(headroom.nodes, input.catalog, sorted);
      return capped ? withPreferences(input, capped) : packing;
    }
    const densest = yield* pack(input, sorted, 100 * highestPrice);
    for (const charge of exceededLimit(densest) === 'nodes' ? [] : charges) {
      packing = yield* pack(input, sorted, charge * highestPrice);
      if (exceededLimit(packing) !== 'nodes') return packing;
    }
    return densest;
  }

  const total = totalOf(items);
  const hopeless =
    DIMENSIONS.some((each) => total[each] > scale[each] * headroom.nodes) && headroom.price === Infinity;
  const whole = hopeless ? undefined : yield* attempt(items, CHARGES);
  let limit = whole ? exceededLimit(whole) : 'nodes';
  if (whole && !limit) return { ...whole, overLimit: [] };

  if (mode) return { ...nothing, limit, overLimit: [...items] };

  let waiting = items.toSorted(
    (a, b) => b.priority - a.priority || sizeOf(a.need, scale) - sizeOf(b.need, scale),
  );
  let served: Item[] = [];
  let best = nothing;
  for (let skips = 0; skips <= MAX_SKIPS && waiting.length > 0; skips++) {
    // Find the longest prefix that fits: double its length until it does not, and then bisect.
    let [fitting, failing] = [0, Infinity];
    while (fitting < waiting.length && fitting + 1 < failing) {
      const count =
        failing === Infinity ? Math.min(waiting.length, 2 * fitting + 1) : (fitting + failing) >> 1;
      const packing = yield* attempt([...served, ...waiting.slice(0, count)], []);
      const exceeded = exceededLimit(packing);
      if (exceeded) [failing, limit] = [count, exceeded];
      else [fitting, best] = [count, packing];
    }
    served = [...served, ...waiting.slice(0, fitting)];
    const firstUnfit = waiting[fitting];
    waiting = waiting
      .slice(fitting)
      .filter(
        (item) =>
          item.profile !== firstUnfit?.profile || sizeOf(item.need, scale) < sizeOf(firstUnfit.need, scale),
      );
  }
  const cheaper = served.length > 0 ? yield* attempt(served, CHARGES) : nothing;
  if (!exceededLimit(cheaper)) best = cheaper;
  const considered = new Set(served);
  const unserved = items.filter((item) => !considered.has(item));
  const rest = hardestFirst(unserved, scale);
  const filled = yield* simulateScheduling(input, { ...best, order: [...best.order, ...rest] });
  // A pod that its own constraints leave unplaced is not reported as waiting on the limit.
  const ruledOut = (item: Item): boolean => best.left.has(item) && (whole?.left.has(item) ?? true);
  const overLimit = [...filled.left.keys()].filter((item) => !ruledOut(item));
  return { ...filled, left: new Map([...filled.left].filter(([item]) => ruledOut(item))), limit, overLimit };
}
