import type { Item } from '../pods/items';
import { totalOf } from '../pods/resources';
import { isLess } from './bin';
import { cheapestFor, type Catalog, type Choice, type Offer } from './catalog';
import type { Packing } from './simulation';

const MAX_PODS = 8;

export function areFewAndUnconstrained(items: readonly Item[]): boolean {
  return items.length <= MAX_PODS && items.every(({ profile }) => profile.scope === 'none');
}

/**
 * Finds, by exhaustive search, the cheapest packing of a few unconstrained pods on at most `nodes` nodes. Varying the
 * charge for each node can miss it, because it may lie between the packings that two charges give.
 */
export function cheapestOn(nodes: number, catalog: Catalog, items: readonly Item[]): Packing | undefined {
  type Sharing = { price: number; bins: Packing['bins'] } | undefined;
  // These arrays are indexed by a bit set of pods.
  const sets = Array.from({ length: 1 << items.length }, (_, set) =>
    items.filter((_, at) => set & (1 << at)),
  );
  const offers = sets.map((own) => cheapestForAll(catalog, own));
  let best: Sharing[] = [{ price: 0, bins: [] }];
  for (let count = 0; count < nodes; count++) {
    const fewer = best;
    best = sets.map((_, set) => {
      let found = fewer[set];
      for (let part = set; part > set >> 1; part = (part - 1) & set) {
        const [offer, rest] = [offers[part], fewer[set ^ part]];
        if (!offer || !rest || (found && !isLess(offer.price + rest.price, found.price))) continue;
        found = { price: offer.price + rest.price, bins: [...rest.bins, { offer, items: sets[part] ?? [] }] };
      }
      return found;
    });
  }
  const bins = best[sets.length - 1]?.bins;
  return bins && { bins, order: items, left: new Map() };
}

function cheapestForAll(catalog: Catalog, items: readonly Item[]): Offer | undefined {
  const choices = items.reduce<Choice[] | undefined>(
    (shared, { profile }) => catalog.narrow(shared, profile),
    undefined,
  );
  const load = totalOf(items);
  return (choices ?? [])
    .flatMap(({ best }) => cheapestFor(load, best) ?? [])
    .sort((a, b) => a.price - b.price)[0];
}
