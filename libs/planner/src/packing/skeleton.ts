import { isBreak, type Work } from '@ebbtide/time-slices';
import { ensure } from '../ensure';
import type { Item, Profile } from '../pods/items';
import type { Host } from '../pods/node-filter';
import { fits, plus, type Resources } from '../pods/resources';
import type { Tally } from '../pods/tallies';
import type { Bin, Cost } from './bin';
import { cheapestFor, type Catalog, type Choice, type Family, type Offer } from './catalog';
import type { Occupancy } from './occupancy';
import { valueOf } from './rates';

const MAX_PASSES = 8;

export interface Ground {
  catalog: Catalog;
  /** It is changed. */
  occupancy: Occupancy;
  choicesOf(profile: Profile): Choice[];
  cost: Cost;
  rates: Resources;
  /** This many of the pods that others seek get a node each, so that the seekers have more nodes to go to. */
  hosts?: number;
  /** Rules that are left to a later check. */
  ignores?: (tally: Tally) => boolean;
}

/**
 * Places the pods that rules bind: each on a node that grows as needed, or only in a domain if its node does
 * not matter. Every family always has an empty node, so no placement leans on there being no emptier one.
 */
export class Skeleton {
  readonly bins: Bin[] = [];
  /** In the order of placement. A site is given for a pod that is yet to get a node in it. */
  readonly placed: { item: Item; site?: string }[] = [];
  private readonly byFamily = new Map<Family, { bin: Bin; host: Host }[]>();
  private readonly empty = new Map<Family, Host>();
  private cursors = new Map<Profile, Map<Family, number>>();
  private opened = 0;
  /** By tally that a pod seeks on its own node: how many nodes were opened for it. */
  private hosting = new Map<Tally, number>();

  constructor(
    private readonly ground: Ground,
    offers: readonly Offer[],
  ) {
    for (const offer of offers) if (!this.empty.has(offer.family)) this.openEmpty(offer);
  }

  /** Returns the rule that stopped each pod that is left. */
  *place(items: readonly Item[]): Work<Map<Item, Tally | undefined>> {
    const sought = new Set([...new Set(items.map(({ profile }) => profile))].flatMap(({ seek }) => seek));
    this.hosting = new Map([...sought].filter(({ perHost }) => perHost).map((tally) => [tally, 0]));
    // Those that must be together go first, while nodes are empty.
    const rank = ({ profile: { reach, seek, counts } }: Item): number =>
      (reach === 'host' ? 0 : 3) + (seek.length > 0 ? 1 : counts.some((tally) => sought.has(tally)) ? 0 : 2);
    const ranked = Map.groupBy(items, rank);
    let left = new Map<Item, Tally | undefined>(
      [0, 1, 2, 3, 4, 5].flatMap((each) => ranked.get(each) ?? []).map((item) => [item, undefined]),
    );
    for (let pass = 0, step = 0; pass < MAX_PASSES && left.size > 0; pass++) {
      const failed: typeof left = new Map();
      this.cursors = new Map();
      for (const item of left.keys()) {
        if (isBreak(step++)) yield;
        const refusal = this.placeOne(item);
        if (refusal !== 'placed') failed.set(item, refusal);
      }
      const stuck = failed.size === left.size;
      left = failed;
      if (stuck) break;
    }
    return left;
  }

  private placeOne(item: Item): 'placed' | Tally | undefined {
    const { occupancy, ignores } = this.ground;
    const { profile, need } = item;
    const { hosts = 0 } = this.ground;
    const hosted =
      hosts > 0 && profile.seek.length === 0
        ? profile.counts.filter((tally) => (this.hosting.get(tally) ?? hosts) < hosts)
        : [];
    for (const tally of hosted) this.hosting.set(tally, (this.hosting.get(tally) ?? 0) + 1);
    let refusal: Tally | undefined;
    let fresh: { choice: Choice; offer: Offer } | undefined;
    for (const choice of this.ground.choicesOf(profile)) {
      const offer = cheapestFor(need, choice.best);
      if (!offer) continue;
      const own = occupancy.refusal(profile, this.empty.get(choice.family) as Host, ignores);
      refusal ??= own;
      if (own && !own.perHost) continue;
      if (
        profile.reach === 'host' &&
        hosted.length === 0 &&
        this.joinAny(item, choice, own ? Infinity : this.ground.cost(offer))
      )
        return 'placed';
      if (!own && (!fresh || offer.price < fresh.offer.price)) fresh = { choice, offer };
    }
    if (!fresh) return refusal;
    const { family } = fresh.choice;
    const host = this.empty.get(family) as Host;
    if (profile.reach === 'wide') {
      occupancy.add({ ...profile, counts: profile.counts.filter(({ perHost }) => !perHost) }, host);
      this.placed.push({ item, site: family.site });
      return 'placed';
    }
    const bin = { items: [item], load: need, ...fresh };
    this.bins.push(bin);
    ensure(this.byFamily, family, () => []).push({ bin, host });
    this.openEmpty(fresh.offer);
    occupancy.add(profile, host);
    this.placed.push({ item });
    return 'placed';
  }

  /** A node may grow if that costs no more than `alone`, or gives it a better rate. */
  private joinAny(item: Item, own: Choice, alone: number): boolean {
    const { catalog, occupancy, cost, rates, ignores } = this.ground;
    const { profile } = item;
    const cursors = ensure(this.cursors, profile, () => new Map<Family, number>());
    const open = this.byFamily.get(own.family) ?? [];
    let at = cursors.get(own.family) ?? 0;
    for (let each = open[at]; each; each = open[++at]) {
      const { bin, host } = each;
      if (occupancy.refusal(profile, host, ignores)) continue;
      const [choice, load] = [catalog.meet(bin.choice, own), plus(bin.load, item.need)];
      const offer =
        choice === bin.choice && fits(load, bin.offer.room) ? bin.offer : cheapestFor(load, choice.best);
      if (!offer) continue;
      const rate = (of: Offer): number => valueOf(of.room, rates) / cost(of);
      if (offer.price - bin.offer.price > alone && rate(offer) < rate(bin.offer)) continue;
      bin.items.push(item);
      Object.assign(bin, { load, choice, offer });
      occupancy.add(profile, host);
      this.placed.push({ item });
      break;
    }
    // A pod that seeks another has few nodes to choose from, and a smaller one may yet fit where this did not.
    if (alone < Infinity || open.length > 256) cursors.set(own.family, at);
    return at < open.length;
  }

  private openEmpty({ family, host: like }: Offer): void {
    const host = { ...like, name: `(empty ${this.opened++})` };
    this.empty.set(family, host);
    this.ground.occupancy.addHost(host);
    for (const { profile } of family.daemons) this.ground.occupancy.add(profile, host);
  }
}
