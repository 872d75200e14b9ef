import type { Order } from '../order';
import type { Size } from './cloud';

export interface Ceilings {
  machines: number;
  /** For all machines together. */
  pricePerHour: number;
}

/** Prices are compared in millionths, because a cloud may report 0.00744 as 0.00743999984. */
const millionths = (price: number): number => Math.round(price * 1e6);

/** Of equally cheap sizes, the one with the most memory and then the most CPUs is chosen. */
export function cheapestSize(
  { cpus, memoryMiB, diskMiB }: Pick<Order, 'cpus' | 'memoryMiB' | 'diskMiB'>,
  sizes: Size[],
): Size | undefined {
  return sizes
    .filter((size) => size.cpus >= cpus && size.memoryMiB >= memoryMiB && size.diskMiB >= diskMiB)
    .sort(
      (a, b) =>
        millionths(a.pricePerHour) - millionths(b.pricePerHour) ||
        b.memoryMiB - a.memoryMiB ||
        b.cpus - a.cpus,
    )[0];
}

/** Why machines with these prices may not all exist at once. The reason does not disclose the ceiling. */
export function whyOverCeiling(prices: number[], ceilings: Ceilings): string | undefined {
  if (prices.length > ceilings.machines) return 'it has reached its ceiling on machines';
  const total = prices.reduce((sum, price) => sum + millionths(price), 0);
  return total > millionths(ceilings.pricePerHour)
    ? 'the guest would take it past its ceiling on price an hour'
    : undefined;
}
