import { isBreak, type Work } from '@ebbtide/time-slices';
import { getOrCreate, sortedBy } from '../collections';
import type { Item, Profile } from '../pods/items';
import { totalOf } from '../pods/resources';
import { costOfAll, isLess, type Bin, type Cost } from './bin';
import { cheapestFor, undominated, type Catalog, type Choice, type Offer } from './catalog';
import { ConstrainedPacker, type PackerContext } from './constrained';
import { dominantHostSpreads, evenFleets } from './even-fleets';
import { repackExactly } from './exact';
import { mostWastefulFirst, ratesFor, valueOf } from './rates';
import { simulateScheduling, withPreferences, type Packing, type PackingInput } from './simulation';
import { UnconstrainedPacker } from './unconstrained';

/** Step budgets of the exact search. `few` solves any 12 pods, or many more of a few sizes. Larger plans gain less. */
const EXACT_BUDGET = { few: 600_000, many: 20_000, fewPods: 300 };

/** With at most this many pods, the greedy packer also looks ahead and tries first fit. */
const THOROUGH_UP_TO = 1_000;

/** Finds cheap nodes for pods. `items` must be sorted by `hardestFirst`, and each must fit some offer alone. */
export function* pack(input: PackingInput, items: readonly Item[], chargePerNode: number): Work<Packing> {
  const { catalog } = input;
  // Of two equal prices, the one with fewer nodes wins.
  const charge = chargePerNode + 1e-7 * catalog.highestPrice;
  const cost: Cost = ({ price }) => price + charge;
  const { ordered, needed } = yield* orderTopologies(catalog, items, cost);
  let best: Packing | undefined;
  // A topology spread counts only domains that have a node, so use as few domains as possible.
  for (let count = needed; ; count = Math.max(count + 1, Math.floor(count * 1.5))) {
    const packing = yield* new Packer(input, cost, new Set(ordered.slice(0, count))).pack(items);
    if (!best || packing.left.size < best.left.size) best = packing;
    if (count >= ordered.length || packing.left.size === 0) return best;
  }
}

/** Orders the offers' topology domains: first those that some pod can't do without, and then the cheapest. */
function* orderTopologies(
  catalog: Catalog,
  items: readonly Item[],
  cost: Cost,
): Work<{ ordered: string[]; needed: number }> {
  yield;
  const byTopology = Map.groupBy(catalog.offers, ({ family }) => family.topology);
  const spreads = [...new Set(items.map(({ profile }) => profile))].flatMap(({ spread }) =>
    spread.filter(({ counter }) => !counter.perHost),
  );
  if (spreads.length === 0 || byTopology.size === 1)
    return { ordered: [...byTopology.keys()], needed: byTopology.size };
  const total = totalOf(items);
  const leastCost = (offers: Offer[]): number => valueOf(total, ratesFor(total, offers, cost));
  const cheapest = sortedBy([...byTopology], ([, offers]) => leastCost(offers)).map(([topology]) => topology);
  const essential = new Set<string>();
  for (const [step, { profile, need }] of items.entries()) {
    if (isBreak(step)) yield;
    const choices = catalog.choicesOf(profile);
    if (choices.some(({ family, best }) => essential.has(family.topology) && cheapestFor(need, best)))
      continue;
    const own = choices.filter(({ best }) => cheapestFor(need, best)).map(({ family }) => family.topology);
    essential.add(cheapest.find((topology) => own.includes(topology)) ?? '');
  }
  const needed = spreads.reduce((most, { minDomains }) => Math.max(most, minDomains), essential.size);
  return { ordered: [...new Set([...essential, ...cheapest])], needed };
}

class Packer {
  private readonly offers: Offer[];
  private readonly choices = new Map<Profile, Choice[]>();

  constructor(
    private readonly input: PackingInput,
    private readonly cost: Cost,
    private readonly topologies: ReadonlySet<string>,
  ) {
    this.offers = input.catalog.offers.filter(({ family }) => topologies.has(family.topology));
  }

  *pack(items: readonly Item[]): Work<Packing> {
    const { input, cost } = this;
    let best = yield* simulateScheduling(input, yield* this.draft(items));
    const hasUnmetAffinity = ({ left }: Packing): boolean =>
      left.keys().some(({ profile }) => profile.requires.some(({ perHost }) => perHost));
    for (
      let hosts = 1;
      hosts < 1.5 * items.length && hasUnmetAffinity(best);
      hosts = Math.max(hosts + 1, Math.floor(hosts * 1.5))
    ) {
      const tried = yield* simulateScheduling(input, yield* this.draft(items, { hosts }));
      if (tried.left.size < best.left.size) best = tried;
      else if (hosts > 1) break;
    }
    const spreadOverHosts = dominantHostSpreads(items);
    if (!spreadOverHosts) return withPreferences(input, best);
    const loose = yield* this.draft(items, { ignores: (counter) => spreadOverHosts.has(counter) });
    for (const fleet of evenFleets(loose.bins, items, undominated(this.offers), cost)) {
      if (best.left.size === 0 && !isLess(costOfAll(fleet, cost), costOfAll(best.bins, cost))) continue;
      const bins = fleet.map(({ offer }) => ({ offer, items: [] }));
      const tried = yield* simulateScheduling(input, { bins, order: items, left: new Map() });
      if (tried.left.size === 0) best = tried;
    }
    return withPreferences(input, best);
  }

  private readonly choicesOf = (profile: Profile): Choice[] =>
    getOrCreate(this.choices, profile, () =>
      this.input.catalog.choicesOf(profile).filter(({ family }) => this.topologies.has(family.topology)),
    );

  private *draft(
    items: readonly Item[],
    { ignores, hosts }: Pick<PackerContext, 'ignores' | 'hosts'> = {},
  ): Work<Omit<Packing, 'bins'> & { bins: Bin[] }> {
    const { cost, choicesOf } = this;
    const { catalog } = this.input;
    const free = items.filter(({ profile }) => profile.scope === 'none');
    const rates = ratesFor(totalOf(items), this.offers, cost);
    const constrained = new ConstrainedPacker(
      { catalog, occupancy: this.input.occupancy.copy(), choicesOf, cost, rates, ignores, hosts },
      this.offers,
    );
    yield;
    const left = yield* constrained.place(items.filter(({ profile }) => profile.scope !== 'none'));
    const { bins, placed } = constrained;

    const topologyOf = new Map(
      placed.flatMap(({ item, topology }) => (topology === undefined ? [] : [[item, topology] as const])),
    );
    const groups = new Map<string, { choices: Choice[]; items: Item[] }>();
    const groupFor = (profile: Profile, topology: string | undefined): Item[] => {
      const choices = choicesOf(profile).filter(
        ({ family }) => (topology ?? family.topology) === family.topology,
      );
      return getOrCreate(groups, choices.map(({ id }) => id).join(), () => ({ choices, items: [] })).items;
    };
    const known = new Map<Profile, Map<string | undefined, Item[]>>();
    for (const [step, item] of items.entries()) {
      if (isBreak(step)) yield;
      const topology = topologyOf.get(item);
      if (topology === undefined && item.profile.scope !== 'none') continue;
      const byTopology = getOrCreate(known, item.profile, () => new Map<string | undefined, Item[]>());
      getOrCreate(byTopology, topology, () => groupFor(item.profile, topology)).push(item);
    }
    // Pods with the fewest suitable offers are packed first, and the others use the room that they leave.
    const breadth = ({ choices }: { choices: Choice[] }): number =>
      choices.reduce((total, { all }) => total + all.length, 0);
    const thorough = items.length <= THOROUGH_UP_TO;
    for (const group of sortedBy([...groups.values()], breadth))
      yield* new UnconstrainedPacker(catalog, group.choices, cost, group.items).packInto(bins, thorough);

    const budget = items.length <= EXACT_BUDGET.fewPods ? EXACT_BUDGET.few : EXACT_BUDGET.many;
    const search = { catalog, cost, choicesOf, budget };
    const improved = ignores ? bins : yield* repackExactly(mostWastefulFirst(bins, cost, rates), search);
    return { bins: improved, order: [...placed.map(({ item }) => item), ...free], left };
  }
}
