import { sortedBy } from '../collections';
import { DIMENSIONS, NOTHING, type Resources } from '../pods/resources';
import type { Bin, Cost } from './bin';
import type { Offer } from './catalog';

const EPSILON = 1e-12;
const MAX_PIVOTS = 64;

/**
 * The shadow price of each resource: the highest valuation of the demand at which no offer is worth more than it costs.
 * This is the dual of covering the demand with fractions of nodes, solved by the simplex method.
 */
export function ratesFor(demand: Resources, offers: readonly Offer[], costOf: Cost): Resources {
  const dimensions = DIMENSIONS.filter((dimension) => demand[dimension] > 0);
  const width = dimensions.length + 1;
  // One row for each offer, and a last one for the objective. The last column is the right-hand side.
  const table = new Float64Array((offers.length + 1) * width);
  const cell = (row: number, column: number): number => table[row * width + column] as number;
  offers.forEach((offer, row) =>
    table.set(
      [...dimensions.map((dimension) => offer.room[dimension] / demand[dimension]), costOf(offer)],
      row * width,
    ),
  );
  table.fill(-1, offers.length * width, table.length - 1);
  const inColumn: ((typeof DIMENSIONS)[number] | undefined)[] = [...dimensions];
  const inRow: typeof inColumn = [];

  for (let pivots = 0; pivots < MAX_PIVOTS; pivots++) {
    const column = dimensions.findIndex((_, each) => cell(offers.length, each) < -EPSILON);
    let row = -1;
    for (let each = 0, least = Infinity; column >= 0 && each < offers.length; each++) {
      const ratio = cell(each, width - 1) / cell(each, column);
      if (cell(each, column) > EPSILON && ratio < least) [row, least] = [each, ratio];
    }
    if (row < 0) break;
    const pivot = cell(row, column);
    for (let each = 0; each < width; each++)
      table[row * width + each] = (each === column ? 1 : cell(row, each)) / pivot;
    for (let other = 0; other <= offers.length; other++) {
      const factor = cell(other, column);
      for (let each = 0; other !== row && each < width; each++)
        table[other * width + each] = (each === column ? 0 : cell(other, each)) - factor * cell(row, each);
    }
    [inRow[row], inColumn[column]] = [inColumn[column], inRow[row]];
  }
  const rates = { ...NOTHING };
  inRow.forEach(
    (dimension, row) =>
      dimension && (rates[dimension] = Math.max(0, cell(row, width - 1)) / demand[dimension]),
  );
  return rates;
}

export function valueOf({ cpu, memory, pods, storage, volumes }: Resources, rates: Resources): number {
  return (
    cpu * rates.cpu +
    memory * rates.memory +
    pods * rates.pods +
    storage * rates.storage +
    volumes * rates.volumes
  );
}

/** A node's waste is how much more it costs than its pods' requests are worth. */
export function mostWastefulFirst(bins: readonly Bin[], cost: Cost, rates: Resources): Bin[] {
  return sortedBy(bins, ({ load, offer }) => valueOf(load, rates) - cost(offer));
}
