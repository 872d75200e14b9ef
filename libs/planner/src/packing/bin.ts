import type { Item } from '../pods/items';
import type { Resources } from '../pods/resources';
import type { Choice, Offer } from './catalog';

/** A node to rent, as a bin of the packing. Its offer may change to another in its `choice` as pods are added. */
export interface Bin {
  items: Item[];
  load: Resources;
  choice: Choice;
  offer: Offer;
}

/** An offer's price plus a fixed charge for each node. A higher charge leads to fewer and larger nodes. */
export type Cost = (offer: Offer) => number;

export function costOfAll(bins: readonly Pick<Bin, 'offer'>[], cost: Cost): number {
  return bins.reduce((total, { offer }) => total + cost(offer), 0);
}

/** Whether one cost is less by more than rounding. */
export function isLess(a: number, b: number): boolean {
  return a < b * (1 - 1e-12);
}
