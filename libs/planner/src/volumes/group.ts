import { cheapestFor, type Catalog, type Choice } from '../packing/catalog';
import type { Item, Profile } from '../pods/items';
import { NOTHING, plus, type Resources } from '../pods/resources';

/** The pods that an item stands for. */
export function membersOf(item: Item): readonly Item[] {
  return item.members ?? [item];
}

/** Pods that must run on one node. A pod is added only if some shape could still hold them all. */
export class Group {
  private readonly members: Item[] = [];
  /** Includes the profiles of the pods for which room is only reserved. */
  private readonly profiles: Profile[] = [];
  private readonly pvcs = new Set<string>();
  private need: Resources = NOTHING;
  private choices: Choice[] | undefined;

  constructor(private readonly catalog: Catalog) {}

  /** Returns whether the pod could join. */
  add(item: Item): boolean {
    const fits = this.keepRoomFor(item);
    if (fits) this.members.push(item);
    return fits;
  }

  /** Reserves room for a pod that will join later. Returns whether there is room. */
  keepRoomFor({ need: own, profile, durable }: Item): boolean {
    const volumes = durable.filter(({ key }) => !this.pvcs.has(key)).length;
    const need = plus(this.need, { ...own, volumes });
    const choices = this.catalog.narrow(this.choices, profile).filter(({ best }) => cheapestFor(need, best));
    if (choices.length === 0 || this.profiles.some((other) => repel(profile, other))) return false;
    [this.need, this.choices] = [need, choices];
    this.profiles.push(profile);
    for (const { key } of durable) this.pvcs.add(key);
    return true;
  }

  /** One item for the packing, under the name of the first pod that was added. */
  asItem(): Item | undefined {
    const { members, need, profiles } = this;
    const [first] = members;
    return first && profiles.length > 1
      ? { ...first, need, profile: merged(first.profile, profiles), members }
      : first;
  }
}

function repel(a: Profile, b: Profile): boolean {
  return a.avoid.some((each) => b.counts.includes(each)) || b.avoid.some((each) => a.counts.includes(each));
}

function merged(first: Profile, all: readonly Profile[]): Profile {
  const distinct = [...new Set(all)];
  const metWithin = new Set(
    distinct.flatMap(({ counts, requires }) => counts.filter((each) => !requires.includes(each))),
  );
  const scopes = distinct.map(({ scope }) => scope);
  return {
    filter: first.filter.and(distinct.map(({ filter }) => filter)),
    counts: all.flatMap(({ counts }) => counts),
    avoid: [...new Set(distinct.flatMap(({ avoid }) => avoid))],
    requires: [...new Set(distinct.flatMap(({ requires }) => requires))].filter(
      (each) => !metWithin.has(each),
    ),
    spread: distinct.flatMap(({ spread }) => spread),
    scope: scopes.includes('host') ? 'host' : scopes.includes('wide') ? 'wide' : 'none',
  };
}
