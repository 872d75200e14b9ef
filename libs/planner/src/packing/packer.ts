import type { Item, Profile } from '../pods/items';
import { totalOf } from '../pods/resources';

import { ensure } from '../ensure';
import { isBreak, type Work } from '@ebbtide/time-slices';
import { costOfAll, isLess, type Bin, type Cost } from './bin';
import { Bulk } from './bulk';
import { cheapestFor, undominated, type Catalog, type Choice, type Offer } from './catalog';
import { evenFleets, gainsFromEvenness } from './even';
import { repackExactly } from './exact';
import type { Occupancy } from './occupancy';
import { ratesFor, valueOf } from './rates';
import { rehearse, withPreferences, type Packing } from './rehearsal';
import { Skeleton, type Ground } from './skeleton';

/** Steps of the exact search: enough for any 12 pods, and for many more of a few sizes. Larger plans gain less from it. */
const EXACT_BUDGET = { few: 600_000, many: 20_000, fewPods: 300 };

const THOROUGH_UP_TO = 1_000;

export interface Site {
  catalog: Catalog;
  /** What runs on the nodes that are held. It is not changed. */
  occupancy: Occupancy;
}

/** Finds cheap nodes for pods. The pods come hardest first, and each fits some offer alone. */
export function* pack(site: Site, items: readonly Item[], chargePerNode: number): Work<Packing> {
  const { catalog } = site;
  // Of two equal prices, the one with fewer nodes wins.
  const charge =
    chargePerNode + 1e-7 * (catalog.offers.reduce((most, { price }) => Math.max(most, price), 0) || 1);
  const cost: Cost = ({ price }) => price + charge;
  const { ordered, needed } = yield* sitesFor(catalog, items, cost);
  let best: Packing | undefined;
  // A spread counts only the domains that have a node, so no more of them are opened than it takes.
  for (let count = needed; ; count = Math.max(count + 1, Math.floor(count * 1.5))) {
    const packing = yield* new Packer(site, cost, new Set(ordered.slice(0, count))).pack(items);
    if (!best || packing.left.size < best.left.size) best = packing;
    if (count >= ordered.length || packing.left.size === 0) return best;
  }
}

/** The sites, with those first that some pod can't do without, and then the cheapest. */
function* sitesFor(
  catalog: Catalog,
  items: readonly Item[],
  cost: Cost,
): Work<{ ordered: string[]; needed: number }> {
  yield;
  const bySite = Map.groupBy(catalog.offers, ({ family }) => family.site);
  const spreads = [...new Set(items.map(({ profile }) => profile))].flatMap(({ spread }) =>
    spread.filter(({ tally }) => !tally.perHost),
  );
  if (spreads.length === 0 || bySite.size === 1) return { ordered: [...bySite.keys()], needed: bySite.size };
  const total = totalOf(items);
  const floors = [...bySite].map(([site, offers]) => ({
    site,
    floor: valueOf(total, ratesFor(total, offers, cost)),
  }));
  const cheapest = floors.sort((a, b) => a.floor - b.floor).map(({ site }) => site);
  const vital = new Set<string>();
  for (const [step, { profile, need }] of items.entries()) {
    if (isBreak(step)) yield;
    const choices = catalog.choicesOf(profile);
    if (choices.some(({ family, best }) => vital.has(family.site) && cheapestFor(need, best))) continue;
    const own = choices.filter(({ best }) => cheapestFor(need, best)).map(({ family }) => family.site);
    vital.add(cheapest.find((site) => own.includes(site)) ?? '');
  }
  const needed = spreads.reduce((most, { minDomains }) => Math.max(most, minDomains), vital.size);
  return { ordered: [...new Set([...vital, ...cheapest])], needed };
}

class Packer {
  private readonly offers: Offer[];
  private readonly choices = new Map<Profile, Choice[]>();

  constructor(
    private readonly site: Site,
    private readonly cost: Cost,
    private readonly sites: ReadonlySet<string>,
  ) {
    this.offers = site.catalog.offers.filter(({ family }) => sites.has(family.site));
  }

  *pack(items: readonly Item[]): Work<Packing> {
    const { site, cost } = this;
    let best = yield* rehearse(site, yield* this.draft(items));
    const seeksInVain = ({ left }: Packing): boolean =>
      left.keys().some(({ profile }) => profile.seek.some(({ perHost }) => perHost));
    for (
      let hosts = 1;
      hosts < 1.5 * items.length && seeksInVain(best);
      hosts = Math.max(hosts + 1, Math.floor(hosts * 1.5))
    ) {
      const tried = yield* rehearse(site, yield* this.draft(items, { hosts }));
      if (tried.left.size < best.left.size) best = tried;
      else if (hosts > 1) break;
    }
    const spreadOverHosts = gainsFromEvenness(items);
    if (!spreadOverHosts) return withPreferences(site, best);
    const loose = yield* this.draft(items, { ignores: (tally) => spreadOverHosts.has(tally) });
    for (const fleet of evenFleets(loose.bins, items, undominated(this.offers), cost)) {
      if (best.left.size === 0 && !isLess(costOfAll(fleet, cost), costOfAll(best.bins, cost))) continue;
      const bins = fleet.map(({ offer }) => ({ offer, items: [] }));
      const tried = yield* rehearse(site, { bins, order: items, left: new Map() });
      if (tried.left.size === 0) best = tried;
    }
    return withPreferences(site, best);
  }

  private readonly choicesOf = (profile: Profile): Choice[] =>
    ensure(this.choices, profile, () =>
      this.site.catalog.choicesOf(profile).filter(({ family }) => this.sites.has(family.site)),
    );

  private *draft(
    items: readonly Item[],
    { ignores, hosts }: Pick<Ground, 'ignores' | 'hosts'> = {},
  ): Work<Omit<Packing, 'bins'> & { bins: Bin[] }> {
    const { cost, choicesOf } = this;
    const { catalog } = this.site;
    const free = items.filter(({ profile }) => profile.reach === 'none');
    const rates = ratesFor(totalOf(items), this.offers, cost);
    const skeleton = new Skeleton(
      { catalog, occupancy: this.site.occupancy.copy(), choicesOf, cost, rates, ignores, hosts },
      this.offers,
    );
    yield;
    const left = yield* skeleton.place(items.filter(({ profile }) => profile.reach !== 'none'));
    const { bins, placed } = skeleton;

    const siteOf = new Map(
      placed.flatMap(({ item, site }) => (site === undefined ? [] : [[item, site] as const])),
    );
    const groups = new Map<string, { choices: Choice[]; items: Item[] }>();
    const groupOf = new Map<Profile, Map<string | undefined, Item[]>>();
    for (const [step, item] of items.entries()) {
      if (isBreak(step)) yield;
      const site = siteOf.get(item);
      if (site === undefined && item.profile.reach !== 'none') continue;
      ensure(
        ensure(groupOf, item.profile, () => new Map<string | undefined, Item[]>()),
        site,
        () => {
          const choices = choicesOf(item.profile).filter(
            ({ family }) => (site ?? family.site) === family.site,
          );
          return ensure(groups, choices.map(({ id }) => id).join(), () => ({ choices, items: [] })).items;
        },
      ).push(item);
    }
    // Those with the fewest offers go first, and the others use the room that they leave.
    const breadth = ({ choices }: { choices: Choice[] }): number =>
      choices.reduce((total, { all }) => total + all.length, 0);
    for (const group of [...groups.values()].sort((a, b) => breadth(a) - breadth(b)))
      yield* new Bulk(catalog, group.choices, cost, group.items).packInto(
        bins,
        items.length <= THOROUGH_UP_TO,
      );

    const waste = (bin: Bin): number => cost(bin.offer) - valueOf(bin.load, rates);
    const budget = items.length <= EXACT_BUDGET.fewPods ? EXACT_BUDGET.few : EXACT_BUDGET.many;
    const mostWasteful = bins
      .map((bin) => ({ bin, waste: waste(bin) }))
      .sort((a, b) => b.waste - a.waste)
      .map(({ bin }) => bin);
    const improved = ignores
      ? bins
      : yield* repackExactly(mostWasteful, { catalog, cost, choicesOf, budget });
    return { bins: improved, order: [...placed.map(({ item }) => item), ...free], left };
  }
}
