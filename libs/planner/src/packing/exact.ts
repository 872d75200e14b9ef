import { isBreak, type Work } from '@ebbtide/time-slices';
import { ensure } from '../ensure';
import type { Item, Profile } from '../pods/items';
import { NOTHING, plus, type Resources } from '../pods/resources';
import { costOfAll, isLess, type Bin, type Cost } from './bin';
import { cheapestFor, type Catalog, type Choice, type Offer } from './catalog';

/** Pods that are interchangeable. */
interface Sort {
  items: Item[];
  choices: Choice[];
  /** What one more of them adds to the number of a state. */
  stride: number;
}

interface Pattern {
  counts: number[];
  state: number;
  choice: Choice;
  offer: Offer;
  load: Resources;
}

export interface Search {
  catalog: Catalog;
  cost: Cost;
  choicesOf(profile: Profile): Choice[];
  /** The most steps to take. */
  budget: number;
}

/** Packs anew, and at the least cost, the pods of as many of the first nodes as the budget allows. */
export function* repackExactly(bins: readonly Bin[], search: Search): Work<Bin[]> {
  const sorts = new Map<string, Sort>();
  const profiles = new Map<Profile, number>();
  const taken = new Set<Bin>();
  for (const bin of bins.slice(0, 64)) {
    // Pods that must be together, or in the domain that they are in, stay so.
    if (
      bin.items.length > 1_000 ||
      bin.items.some(({ profile }) => profile.seek.some(({ perHost }) => perHost))
    )
      continue;
    const siteOf = ({ profile }: Item): string => (profile.reach === 'none' ? '' : bin.offer.family.site);
    const added = Map.groupBy(
      bin.items,
      (item) =>
        `${ensure(profiles, item.profile, () => profiles.size)} ${siteOf(item)} ${JSON.stringify(item.need)}`,
    );
    const sizes = [...new Set([...sorts.keys(), ...added.keys()])].map(
      (key) => (sorts.get(key)?.items.length ?? 0) + (added.get(key)?.length ?? 0),
    );
    if (sizes.reduce((steps, size) => (steps * (size + 1) * (size + 2)) / 2, 1) > search.budget) break;
    taken.add(bin);
    for (const [key, items] of added) {
      const first = items[0] as Item;
      const choices = search
        .choicesOf(first.profile)
        .filter(({ family }) => [family.site, ''].includes(siteOf(first)));
      ensure(sorts, key, () => ({ items: [], choices, stride: 0 })).items.push(...items);
    }
  }
  const best = taken.size > 0 ? yield* solve([...sorts.values()], search) : undefined;
  if (!best || !isLess(costOfAll(best, search.cost), costOfAll([...taken], search.cost))) return [...bins];
  return [...best, ...bins.filter((bin) => !taken.has(bin))];
}

/** A state is how many of each sort are packed. Its cost is the least over the patterns that its last node could have. */
function* solve(sorts: Sort[], search: Search): Work<Bin[] | undefined> {
  let states = 1;
  for (const sort of sorts) [sort.stride, states] = [states, states * (sort.items.length + 1)];
  // Some node holds a pod of the first sort that a state has, so only such patterns are tried.
  const patterns = Map.groupBy(patternsOf(sorts, search), ({ counts }) =>
    counts.findIndex((count) => count > 0),
  );
  const least = new Float64Array(states).fill(Infinity, 1);
  const last: Pattern[] = [];
  for (let state = 1; state < states; state++) {
    if (isBreak(state)) yield;
    const have = sorts.map(({ stride, items }) => Math.floor(state / stride) % (items.length + 1));
    for (const pattern of patterns.get(have.findIndex((count) => count > 0)) ?? []) {
      if (pattern.state > state) continue;
      const cost = (least[state - pattern.state] as number) + search.cost(pattern.offer);
      if (
        cost < (least[state] as number) &&
        pattern.counts.every((count, sort) => count <= (have[sort] as number))
      )
        [least[state], last[state]] = [cost, pattern];
    }
  }
  if (least[states - 1] === Infinity) return undefined;
  const bins: Bin[] = [];
  for (let state = states - 1, pattern = last[state]; pattern; pattern = last[(state -= pattern.state)]) {
    const { counts, choice, offer, load } = pattern;
    bins.push({
      items: counts.flatMap((count, sort) => sorts[sort]?.items.splice(0, count) ?? []),
      choice,
      offer,
      load,
    });
  }
  return bins;
}

/** Every way to load one node, with its cheapest offer. */
function patternsOf(sorts: Sort[], { catalog }: Search): Pattern[] {
  const patterns: Pattern[] = [];
  const extend = (
    from: number,
    counts: number[],
    state: number,
    load: Resources,
    choices: Choice[] | undefined,
  ): void => {
    for (const [index, { items, choices: own, stride }] of sorts.entries()) {
      if (index < from || counts[index] === items.length) continue;
      const more = counts.with(index, (counts[index] as number) + 1);
      const heavier = plus(load, (items[0] as Item).need);
      const fitting = own.flatMap((each) => {
        const other = choices ? choices.find(({ family }) => family === each.family) : each;
        const choice = other && catalog.meet(other, each);
        const offer = choice && cheapestFor(heavier, choice.best);
        return offer ? [{ choice, offer }] : [];
      });
      const [cheapest] = fitting.sort((a, b) => a.offer.price - b.offer.price);
      if (!cheapest || !mayShare(sorts, more)) continue;
      patterns.push({ counts: more, state: state + stride, load: heavier, ...cheapest });
      extend(
        index,
        more,
        state + stride,
        heavier,
        fitting.map(({ choice }) => choice),
      );
    }
  };
  extend(
    0,
    sorts.map(() => 0),
    0,
    NOTHING,
    undefined,
  );
  return patterns;
}

/** Whether these pods may be on one node, in whatever order they come. */
function mayShare(sorts: Sort[], counts: number[]): boolean {
  const profiles = sorts.map(({ items }) => (items[0] as Item).profile);
  return profiles.every((own, index) => {
    if (own.reach !== 'host' || counts[index] === 0) return true;
    const counted = (tally: Profile['avoid'][number]): number =>
      tally.perHost
        ? profiles.reduce(
            (total, profile, sort) => total + (profile.counts.includes(tally) ? (counts[sort] as number) : 0),
            0,
          )
        : 0;
    return (
      own.avoid.every((tally) => counted(tally) <= Number(own.counts.includes(tally))) &&
      own.spread.every(({ tally, maxSkew }) => counted(tally) <= maxSkew)
    );
  });
}
