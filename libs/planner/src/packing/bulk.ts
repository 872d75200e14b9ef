import type { Item } from '../pods/items';
import { fits, minus, NOTHING, plus, type Resources } from '../pods/resources';
import { isBreak, type Work } from '../work';
import { costOfAll, isLess, type Bin, type Cost } from './bin';
import { cheapestFor, undominated, type Catalog, type Choice, type Offer } from './catalog';
import { Pool, type Filling } from './pool';
import { ratesFor, valueOf } from './rates';
import { sizeOf } from './seating';

type Packed = Omit<Bin, 'choice'>;

/** How many offers are filled on trial for each node. */
const TRIALS = 3;
/** The rates are solved again once this share of the pods is left. */
const RATES_LAST = 0.8;
const FIRST_FIT_UP_TO = 150;

/** Packs pods that no rule binds, and that all have the same choices. */
export class Bulk {
  private readonly offers: Offer[];
  private readonly pool: Pool;
  private rates = NOTHING;
  private promising: Offer[] = [];
  private ratedAt = Infinity;

  /** The pods come largest first, and each fits some offer. */
  constructor(
    private readonly catalog: Catalog,
    private readonly choices: readonly Choice[],
    private readonly cost: Cost,
    items: readonly Item[],
  ) {
    this.offers =
      choices.length === 1 ? (choices[0]?.best ?? []) : undominated(choices.flatMap(({ best }) => best));
    this.pool = new Pool(items);
  }

  /** Uses the room in the nodes that are planned, and adds more. */
  *packInto(bins: Bin[]): Work<void> {
    for (const enlarging of [false, true]) {
      for (const [step, bin] of bins.entries()) {
        if (this.pool.isEmpty) return;
        if (isBreak(step)) yield;
        this.pour(bin, enlarging);
      }
    }
    const few = this.pool.total.pods <= FIRST_FIT_UP_TO ? this.pool.rest() : undefined;
    const packings = [this.withLastMerged(yield* this.greedy()), ...(few ? this.firstFits(few) : [])];
    const best = packings.reduce((a, b) =>
      isLess(costOfAll(b, this.cost), costOfAll(a, this.cost)) ? b : a,
    );
    for (const packed of best) bins.push({ ...packed, choice: this.choiceIn(packed.offer) as Choice });
  }

  private choiceIn({ family }: Offer): Choice | undefined {
    return this.choices.find((choice) => choice.family === family);
  }

  /** With `enlarging`, the node becomes a larger one if what that adds is worth more than it costs. */
  private pour(bin: Bin, enlarging: boolean): void {
    const own = this.choiceIn(bin.offer);
    const choice = own && this.catalog.meet(bin.choice, own);
    if (!choice) return;
    if (enlarging) this.rate();
    const [target] = enlarging
      ? this.promising.filter((offer) => offer.price > bin.offer.price && fits(bin.load, offer.room))
      : [bin.offer];
    const roomy =
      target && (choice === bin.choice && !enlarging ? target : cheapestFor(target.room, choice.best));
    if (!roomy || (!enlarging && roomy.price > bin.offer.price)) return;
    const filling = this.pool.fill(minus(roomy.room, bin.load), roomy.room, false);
    const load = plus(bin.load, filling.load);
    const offer = enlarging ? (cheapestFor(load, choice.best) ?? roomy) : roomy;
    if (filling.items.length === 0 || offer.price - bin.offer.price > valueOf(filling.load, this.rates))
      return;
    this.pool.take(filling);
    Object.assign(bin, { items: [...bin.items, ...filling.items], load, choice, offer });
  }

  private *greedy(): Work<Packed[]> {
    const { pool, cost } = this;
    const packed: Packed[] = [];
    for (let work = 0, first = pool.first; first; first = pool.first) {
      this.rate();
      const { need } = first;
      const candidates = this.promising
        .values()
        .filter(({ room }) => fits(need, room))
        .take(TRIALS);
      let best: { filling: Filling; offer: Offer; worth: number } | undefined;
      for (const tried of candidates) {
        const filling = pool.fill(tried.room, tried.room, true);
        const offer = cheapestFor(filling.load, this.offers) ?? tried;
        const worth = valueOf(filling.load, this.rates) / cost(offer);
        if (!best || worth > best.worth) best = { filling, offer, worth };
        work += filling.items.length;
      }
      if (!best) break;
      pool.take(best.filling);
      packed.push({ items: best.filling.items, load: best.filling.load, offer: best.offer });
      if (work > 255) yield void (work = 0);
    }
    return packed;
  }

  /** Ranks the offers by what they could hold of the pool for their cost, less half a pod's room for the gap at the end. */
  private rate(): void {
    const { total } = this.pool;
    if (total.pods > this.ratedAt * RATES_LAST) return;
    this.ratedAt = total.pods;
    const rates = (this.rates = ratesFor(total, this.offers, this.cost));
    const gap = valueOf(total, rates) / total.pods / 2;
    const promise = (offer: Offer): number =>
      (valueOf(minus(total, minus(total, offer.room)), rates) - gap) / this.cost(offer);
    this.promising = this.offers
      .map((offer) => ({ offer, promise: promise(offer) }))
      .sort((a, b) => b.promise - a.promise)
      .map(({ offer }) => offer);
  }

  /** The last nodes are the least full, and one larger node may hold several of them for less. */
  private withLastMerged(packed: Packed[]): Packed[] {
    let best = { from: packed.length, saving: 0, merged: [] as Packed[] };
    let [load, spent] = [NOTHING, 0];
    for (let from = packed.length - 1; from >= 0; from--) {
      const bin = packed[from] as Packed;
      [load, spent] = [plus(load, bin.load), spent + this.cost(bin.offer)];
      const offer = cheapestFor(load, this.offers);
      if (!offer) break;
      const saving = spent - this.cost(offer);
      if (saving > best.saving)
        best = {
          from,
          saving,
          merged: [{ items: packed.slice(from).flatMap(({ items }) => items), load, offer }],
        };
    }
    return [...packed.slice(0, best.from), ...best.merged];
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
          if (!bin)
            packed.push(
              (bin = {
                items: [],
                load: NOTHING,
                offer: fits(item.need, opened.room) ? opened : this.holding(item.need),
              }),
            );
          bin.items.push(item);
          bin.load = plus(bin.load, item.need);
        }
        return this.withLastMerged(packed.map((bin) => ({ ...bin, offer: this.holding(bin.load) })));
      });
  }

  private holding(load: Resources): Offer {
    return cheapestFor(load, this.offers) as Offer;
  }
}
