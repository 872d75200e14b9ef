import type { Work } from '@ebbtide/time-slices';
import { sortedBy } from '../collections';
import { fits, minus, NOTHING, plus, type Resources } from '../pods/resources';
import { costOfAll, isLess, type Bin, type Cost } from './bin';
import { cheapestFor, type Offer } from './catalog';
import type { Filling, Pool } from './pool';
import { ratesFor, valueOf } from './rates';

export type Packed = Omit<Bin, 'choice'>;

interface Trial {
  filling: Filling;
  offer: Offer;
}

/** How many offers are tried for each node. */
const TRIALS = 3;
/** Once at most `pods` pods are left, `trials` offers for each node are compared by packing all the remaining pods. */
const LOOK_AHEAD = { trials: 12, pods: 250 };
/** The resource prices are computed again once the pool has shrunk to this share of its size. */
const RATES_LAST = 0.8;

/** Packs a pool's pods one node at a time. Each node gets the offer that holds the most requests for its cost. */
export class Greedy {
  rates = NOTHING;
  /** The offers, with the best value for their cost first. */
  promising: Offer[] = [];
  private ratedAt = Infinity;

  constructor(
    private readonly pool: Pool,
    private readonly offers: readonly Offer[],
    private readonly cost: Cost,
  ) {}

  /** With `thorough`, each of the last nodes is chosen by the total cost of the packing that it leads to. */
  *pack(thorough: boolean): Work<Packed[]> {
    const packed: Packed[] = [];
    for (let work = 0; !this.pool.isEmpty;) {
      if (thorough && this.pool.total.pods <= LOOK_AHEAD.pods)
        return [...packed, ...(yield* this.lookAhead())];
      const trials = this.trials(TRIALS);
      const worth = ({ filling, offer }: Trial): number =>
        valueOf(filling.load, this.rates) / this.cost(offer);
      const best = trials.reduce((a, b) => (worth(b) > worth(a) ? b : a));
      packed.push(this.take(best));
      work += best.filling.items.length * trials.length;
      if (work > 255) yield void (work = 0);
    }
    return withLastMerged(packed, this.offers, this.cost);
  }

  /** Ranks the offers by the value that they could hold for their cost, less half an average pod for unusable room. */
  rate(): void {
    const { total } = this.pool;
    if (total.pods > this.ratedAt * RATES_LAST) return;
    this.ratedAt = total.pods;
    const rates = (this.rates = ratesFor(total, this.offers, this.cost));
    const gap = valueOf(total, rates) / total.pods / 2;
    const promise = (offer: Offer): number =>
      (valueOf(usable(offer.room, total), rates) - gap) / this.cost(offer);
    this.promising = sortedBy(this.offers, (offer) => -promise(offer));
  }

  private *lookAhead(): Work<Packed[]> {
    const { offers, cost } = this;
    const chosen: Packed[] = [];
    let best: Packed[] | undefined;
    while (!this.pool.isEmpty) {
      let next: { trial: Trial; whole: Packed[] } | undefined;
      for (const trial of this.trials(LOOK_AHEAD.trials)) {
        const rest = yield* new Greedy(this.pool.without(trial.filling), offers, cost).pack(false);
        const whole = withLastMerged([...chosen, packedOf(trial), ...rest], offers, cost);
        if (!next || isLess(costOfAll(whole, cost), costOfAll(next.whole, cost))) next = { trial, whole };
      }
      if (!next) break;
      if (!best || isLess(costOfAll(next.whole, cost), costOfAll(best, cost))) best = next.whole;
      chosen.push(this.take(next.trial));
    }
    return best ?? [];
  }

  /** Each trial starts with one of the largest pods, which would otherwise all be left for the last nodes. */
  private trials(count: number): Trial[] {
    this.rate();
    const need = this.pool.first?.need ?? NOTHING;
    const trials: Trial[] = [];
    for (const tried of this.promising) {
      if (!fits(need, tried.room)) continue;
      const filling = this.pool.fill(tried.room, tried.room, true);
      if (trials.push({ filling, offer: cheapestFor(filling.load, this.offers) ?? tried }) === count) break;
    }
    return trials;
  }

  private take(trial: Trial): Packed {
    this.pool.take(trial.filling);
    return packedOf(trial);
  }
}

function packedOf({ filling: { items, load }, offer }: Trial): Packed {
  return { items, load, offer };
}

function usable(room: Resources, wanted: Resources): Resources {
  return minus(wanted, minus(wanted, room));
}

/** The last nodes are the least full, and one larger node may hold several of them for less. */
export function withLastMerged(packed: Packed[], offers: readonly Offer[], cost: Cost): Packed[] {
  let best: { from: number; saving: number; load: Resources; offer: Offer } | undefined;
  let [load, spent] = [NOTHING, 0];
  for (let from = packed.length - 1; from >= 0; from--) {
    const bin = packed[from] as Packed;
    [load, spent] = [plus(load, bin.load), spent + cost(bin.offer)];
    const offer = cheapestFor(load, offers);
    if (!offer) break;
    if (spent - cost(offer) > (best?.saving ?? 0)) best = { from, saving: spent - cost(offer), load, offer };
  }
  if (!best) return packed;
  return [
    ...packed.slice(0, best.from),
    { items: packed.slice(best.from).flatMap(({ items }) => items), load: best.load, offer: best.offer },
  ];
}
