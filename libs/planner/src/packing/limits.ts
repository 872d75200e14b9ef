import type { Work } from '@ebbtide/time-slices';
import type { Item } from '../pods/items';
import { DIMENSIONS, totalOf } from '../pods/resources';
import { tidy } from '../state';
import { areFewAndFree, cheapestOn } from './capped';
import { pack, type Site } from './packer';
import { rehearse, withPreferences, type Packing } from './rehearsal';
import { hardestFirst, sizeOf } from './seating';

/** What may still be rented. */
export interface Headroom {
  nodes: number;
  price: number;
}

export interface LimitedPacking extends Packing {
  /** The limit that leaves `barred` without a node. */
  limit?: keyof Headroom;
  barred: Item[];
}

/** In multiples of the dearest offer's price. */
const CHARGES = [0.01, 0.05, 0.25, 1, 100];
/** How many sorts of pod are passed over, before the rest get only the room that is left. */
const MAX_SKIPS = 6;

/** The cheapest nodes within the limits. If not all pods fit, those of the highest priority do, and then the smallest. */
export function* packWithin(
  site: Site,
  items: readonly Item[],
  headroom: Headroom,
  mode?: 'all or none',
): Work<LimitedPacking> {
  const { offers, scale } = site.catalog;
  const dearest = offers.reduce((most, { price }) => Math.max(most, price), 0) || 1;
  const nothing: Packing = { bins: [], order: [], left: new Map() };
  if (items.length === 0) return { ...nothing, barred: [] };
  if (headroom.nodes <= 0) return { ...nothing, limit: 'nodes', barred: [...items] };
  if (offers.every(({ price }) => tidy(price) > tidy(headroom.price)))
    return { ...nothing, limit: 'price', barred: [...items] };
  const passes = ({ bins }: Packing): keyof Headroom | undefined =>
    tidy(bins.reduce((total, { offer }) => total + offer.price, 0)) > tidy(headroom.price)
      ? 'price'
      : bins.length > headroom.nodes
        ? 'nodes'
        : undefined;

  function* attempt(some: readonly Item[], charges: number[]): Work<Packing> {
    const sorted = hardestFirst(some, scale);
    let packing = yield* pack(site, sorted, 0);
    if (passes(packing) !== 'nodes') return packing;
    if (areFewAndFree(sorted)) {
      const capped = cheapestOn(headroom.nodes, site.catalog, sorted);
      return capped ? withPreferences(site, capped) : packing;
    }
    const densest = yield* pack(site, sorted, 100 * dearest);
    for (const charge of passes(densest) === 'nodes' ? [] : charges) {
      packing = yield* pack(site, sorted, charge * dearest);
      if (passes(packing) !== 'nodes') return packing;
    }
    return densest;
  }

  const total = totalOf(items);
  const hopeless =
    DIMENSIONS.some((each) => total[each] > scale[each] * headroom.nodes) && headroom.price === Infinity;
  const whole = hopeless ? undefined : yield* attempt(items, CHARGES);
  let limit = whole ? passes(whole) : 'nodes';
  if (whole && !limit) return { ...whole, barred: [] };

  if (mode) return { ...nothing, limit, barred: [...items] };

  let waiting = items.toSorted(
    (a, b) => b.priority - a.priority || sizeOf(a.need, scale) - sizeOf(b.need, scale),
  );
  let served: Item[] = [];
  let best = nothing;
  for (let skips = 0; skips <= MAX_SKIPS && waiting.length > 0; skips++) {
    // The longest run that still fits: by doubling until one does not, and then by halving.
    let [fitting, failing] = [0, Infinity];
    while (fitting < waiting.length && fitting + 1 < failing) {
      const count =
        failing === Infinity ? Math.min(waiting.length, 2 * fitting + 1) : (fitting + failing) >> 1;
      const packing = yield* attempt([...served, ...waiting.slice(0, count)], []);
      const passed = passes(packing);
      if (passed) [failing, limit] = [count, passed];
      else [fitting, best] = [count, packing];
    }
    served = [...served, ...waiting.slice(0, fitting)];
    const stopper = waiting[fitting];
    waiting = waiting
      .slice(fitting)
      .filter(
        (item) => item.profile !== stopper?.profile || sizeOf(item.need, scale) < sizeOf(stopper.need, scale),
      );
  }
  const cheaper = served.length > 0 ? yield* attempt(served, CHARGES) : nothing;
  if (!passes(cheaper)) best = cheaper;
  const considered = new Set(served);
  const rest = hardestFirst(
    items.filter((item) => !considered.has(item)),
    scale,
  );
  const filled = yield* rehearse(site, { ...best, order: [...best.order, ...rest] });
  // A pod that its own rules leave out is not the limit's doing.
  const ruledOut = (item: Item): boolean => best.left.has(item) && (whole?.left.has(item) ?? true);
  const barred = [...filled.left.keys()].filter((item) => !ruledOut(item));
  return { ...filled, left: new Map([...filled.left].filter(([item]) => ruledOut(item))), limit, barred };
}
