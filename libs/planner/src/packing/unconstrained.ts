import { isBreak, type Work } from '@ebbtide/time-slices';
import type { Item } from '../pods/items';
import { fits, minus, NOTHING, plus, type Resources } from '../pods/resources';
import { costOfAll, isLess, type Bin, type Cost } from './bin';
import { cheapestFor, undominated, type Catalog, type Choice, type Offer } from './catalog';
import { Greedy, withLastMerged, type Packed } from './greedy';
import { Pool } from './pool';
import { mostWastefulFirst, valueOf } from './rates';
import { sizeOf } from './assigner';

const FIRST_FIT_UP_TO = 150;
/** Planned nodes are tried with a larger shape, the most wasteful first, until this many tries have saved nothing. */
const MAX_FRUITLESS_ENLARGEMENTS = 8;

/** Packs pods that have no constraints between them, and that can all run on the same offers. */
export class UnconstrainedPacker {
  private readonly offers: Offer[];
  private readonly pool: Pool;
  private readonly greedy: Greedy;

  /** `items` must be sorted largest first, and each must fit some offer. */
  constructor(
    private readonly catalog: Catalog,
    private readonly choices: readonly Choice[],
    private readonly cost: Cost,
    items: readonly Item[],
  ) {
    this.offers =
      choices.length === 1 ? (choices[0]?.best ?? []) : undominated(choices.flatMap(({ best }) => best));
    this.pool = new Pool(items);
    this.greedy = new Greedy(this.pool, this.offers, cost);
  }

  /** Fills the free room of the planned nodes, and then adds more nodes. */
  *packInto(bins: Bin[], thorough: boolean): Work<void> {
    const { pool, greedy, cost } = this;
    const open = bins.filter(({ offer }) => this.choiceIn(offer));
    for (const [step, bin] of open.entries()) {
      if (pool.isEmpty) return;
      if (isBreak(step)) yield;
      this.topUp(bin, bin.offer, 0);
    }
    if (pool.isEmpty) return;
    greedy.rate();
    let fruitless = 0;
    for (const bin of mostWastefulFirst(open, cost, greedy.rates)) {
      if (pool.isEmpty || fruitless === MAX_FRUITLESS_ENLARGEMENTS) break;
      greedy.rate();
      const target = greedy.promising.find(
        ({ price, room }) => price > bin.offer.price && fits(bin.load, room),
      );
      if (target && !this.topUp(bin, target, Infinity)) fruitless++;
      yield;
    }

    const few = thorough && pool.total.pods <= FIRST_FIT_UP_TO ? pool.rest() : undefined;
    const packings = [yield* greedy.pack(thorough), ...(few ? this.firstFits(few) : [])];
    const best = packings.reduce((a, b) => (isLess(costOfAll(b, cost), costOfAll(a, cost)) ? b : a));
    for (const packed of best) bins.push({ ...packed, choice: this.choiceIn(packed.offer) as Choice });
  }

  private choiceIn({ family }: Offer): Choice | undefined {
    return this.choices.find((choice) => choice.family === family);
  }

  /** Adds pods to a node as if it had the target's size, if the added pods are worth more than the rise in price. */
  private topUp(bin: Bin, target: Offer, mostAdded: number): boolean {
    const choice = this.catalog.intersect(bin.choice, this.choiceIn(bin.offer) as Choice);
    const roomy =
      choice === bin.choice && target === bin.offer ? target : cheapestFor(target.room, choice.best);
    if (!roomy || roomy.price - bin.offer.price > mostAdded) return false;
    const filling = this.pool.fill(minus(roomy.room, bin.load), roomy.room, false);
    if (filling.items.length === 0) return false;
    const load = plus(bin.load, filling.load);
    const offer = roomy === bin.offer ? roomy : (cheapestFor(load, choice.best) ?? roomy);
    if (offer.price - bin.offer.price > valueOf(filling.load, this.greedy.rates)) return false;
    this.pool.take(filling);
    bin.items.push(...filling.items);
    Object.assign(bin, { load, choice, offer });
    return true;
  }

  /** A few pods leave the greedy search little to choose from, so first fit is tried too, on nodes of several sizes. */
  private firstFits(items: Item[]): Packed[][] {
    const { offers } = this;
    const stride = Math.ceil(offers.length / 6);
    return offers
      .filter((_, index) => index === 0 || (offers.length - 1 - index) % stride === 0)
      .map((opened) => {
        const packed: Packed[] = [];
        const size = ({ need }: Item): number => sizeOf(need, opened.room);
        for (const item of items.toSorted((a, b) => size(b) - size(a))) {
          let bin = packed.find(({ load, offer }) => fits(plus(load, item.need), offer.room));
          if (!bin) {
            const offer = fits(item.need, opened.room) ? opened : this.holding(item.need);
            packed.push((bin = { items: [], load: NOTHING, offer }));
          }
          bin.items.push(item);
          bin.load = plus(bin.load, item.need);
        }
        const shrunk = packed.map((bin) => ({ ...bin, offer: this.holding(bin.load) }));
        return withLastMerged(shrunk, offers, this.cost);
      });
  }

  private holding(load: Resources): Offer {
    return cheapestFor(load, this.offers) as Offer;
  }
}
