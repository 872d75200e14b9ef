import { isBreak, type Work } from '@ebbtide/time-slices';
import { getOrCreate } from '../collections';
import type { Item, Profile } from '../pods/items';
import type { Host } from '../pods/node-filter';
import { fits, plus, type Resources } from '../pods/resources';
import type { PodCounter } from '../pods/counters';
import type { Bin, Cost } from './bin';
import { cheapestFor, type Catalog, type Choice, type Family, type Offer } from './catalog';
import type { Occupancy } from './occupancy';
import { valueOf } from './rates';

const MAX_PASSES = 8;

export interface PackerContext {
  catalog: Catalog;
  /** The packer modifies it. */
  occupancy: Occupancy;
  choicesOf(profile: Profile): Choice[];
  cost: Cost;
  rates: Resources;
  /** Pods with a pod affinity must share a node with their target pods. This many target pods each get their own node. */
  hosts?: number;
  /** Constraints to skip here, because the simulation checks them later. */
  ignores?: (counter: PodCounter) => boolean;
}

/**
 * Places the pods that have host ports, pod affinity or spread constraints: each on a node that grows as needed, or
 * only in a topology domain if its node does not matter. Every offer family always has one empty node, so that adding a
 * node later cannot break a spread constraint.
 */
export class ConstrainedPacker {
  readonly bins: Bin[] = [];
  /** In the order of placement. `topology` is set for a pod that has a domain but no node yet. */
  readonly placed: { item: Item; topology?: string }[] = [];
  private readonly byFamily = new Map<Family, { bin: Bin; host: Host }[]>();
  private readonly empty = new Map<Family, Host>();
  private cursors = new Map<Profile, Map<Family, number>>();
  private opened = 0;
  /** By counter of a pod affinity over the hostname: how many nodes were opened for it. */
  private hosting = new Map<PodCounter, number>();

  constructor(
    private readonly context: PackerContext,
    offers: readonly Offer[],
  ) {
    for (const offer of offers) if (!this.empty.has(offer.family)) this.openEmpty(offer);
  }

  /** Returns the unplaced pods, each with the constraint that excluded it. */
  *place(items: readonly Item[]): Work<Map<Item, PodCounter | undefined>> {
    const required = new Set(
      [...new Set(items.map(({ profile }) => profile))].flatMap(({ requires }) => requires),
    );
    this.hosting = new Map([...required].filter(({ perHost }) => perHost).map((counter) => [counter, 0]));
    // Pods that must share a node go first, while the nodes are still empty.
    const rank = ({ profile: { scope, requires, counts } }: Item): number =>
      (scope === 'host' ? 0 : 3) +
      (requires.length > 0 ? 1 : counts.some((counter) => required.has(counter)) ? 0 : 2);
    const ranked = Map.groupBy(items, rank);
    let left = new Map<Item, PodCounter | undefined>(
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

  private placeOne(item: Item): 'placed' | PodCounter | undefined {
    const { occupancy, ignores, cost, hosts = 0 } = this.context;
    const { profile, need } = item;
    const hosted =
      hosts > 0 && profile.requires.length === 0
        ? profile.counts.filter((counter) => (this.hosting.get(counter) ?? hosts) < hosts)
        : [];
    for (const counter of hosted) this.hosting.set(counter, (this.hosting.get(counter) ?? 0) + 1);
    let refusal: PodCounter | undefined;
    let fresh: { choice: Choice; offer: Offer } | undefined;
    for (const choice of this.context.choicesOf(profile)) {
      const offer = cheapestFor(need, choice.best);
      if (!offer) continue;
      const own = occupancy.refusal(profile, this.empty.get(choice.family) as Host, ignores);
      refusal ??= own;
      if (own && !own.perHost) continue;
      const mayJoin = profile.scope === 'host' && hosted.length === 0;
      if (mayJoin && this.joinAny(item, choice, own ? Infinity : cost(offer))) return 'placed';
      if (!own && (!fresh || offer.price < fresh.offer.price)) fresh = { choice, offer };
    }
    if (!fresh) return refusal;
    const { family } = fresh.choice;
    const host = this.empty.get(family) as Host;
    if (profile.scope === 'wide') {
      occupancy.add({ ...profile, counts: profile.counts.filter(({ perHost }) => !perHost) }, host);
      this.placed.push({ item, topology: family.topology });
      return 'placed';
    }
    const bin = { items: [item], load: need, ...fresh };
    this.bins.push(bin);
    getOrCreate(this.byFamily, family, () => []).push({ bin, host });
    this.openEmpty(fresh.offer);
    occupancy.add(profile, host);
    this.placed.push({ item });
    return 'placed';
  }

  /**
   * Adds the pod to a planned node. The node may switch to a larger shape if that raises its price by at most `alone`,
   * the cost of a separate node, or gives more resources for the money.
   */
  private joinAny(item: Item, own: Choice, alone: number): boolean {
    const { catalog, occupancy, cost, rates, ignores } = this.context;
    const { profile } = item;
    const cursors = getOrCreate(this.cursors, profile, () => new Map<Family, number>());
    const open = this.byFamily.get(own.family) ?? [];
    let at = cursors.get(own.family) ?? 0;
    for (let each = open[at]; each; each = open[++at]) {
      const { bin, host } = each;
      if (occupancy.refusal(profile, host, ignores)) continue;
      const [choice, load] = [catalog.intersect(bin.choice, own), plus(bin.load, item.need)];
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
    // A pod with a pod affinity has few nodes to choose from, so search them again: a smaller pod may still fit.
    if (alone < Infinity || open.length > 256) cursors.set(own.family, at);
    return at < open.length;
  }

  private openEmpty({ family, host: like }: Offer): void {
    const host = { ...like, name: `(empty ${this.opened++})` };
    this.empty.set(family, host);
    this.context.occupancy.addHost(host);
    for (const { profile } of family.daemons) this.context.occupancy.add(profile, host);
  }
}
