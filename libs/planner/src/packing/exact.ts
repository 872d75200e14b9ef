import { isBreak, type Work } from '@ebbtide/time-slices';
import { getOrCreate } from '../collections';
import type { PodCounter } from '../pods/counters';
import type { Item, Profile } from '../pods/items';
import { NOTHING, plus, type Resources } from '../pods/resources';
import { costOfAll, isLess, type Bin, type Cost } from './bin';
import { cheapestFor, type Catalog, type Choice, type Offer } from './catalog';

/** Pods that are interchangeable. */
interface PodClass {
  items: Item[];
  choices: Choice[];
  /** How much one more pod of this class adds to the index of a state. */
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

/** Repacks the pods of the first nodes optimally, by dynamic programming, for as many nodes as the step budget allows. */
export function* repackExactly(bins: readonly Bin[], search: Search): Work<Bin[]> {
  const classes = new Map<string, PodClass>();
  const profiles = new Map<Profile, number>();
  const taken = new Set<Bin>();
  for (const bin of bins.slice(0, 64)) {
    // Skip nodes whose pods have a pod affinity over the hostname. Other constrained pods keep their topology domain.
    const hasAffinity = ({ profile }: Item): boolean => profile.requires.some(({ perHost }) => perHost);
    if (bin.items.length > 1_000 || bin.items.some(hasAffinity)) continue;
    const topologyOf = ({ profile }: Item): string =>
      profile.scope === 'none' ? '' : bin.offer.family.topology;
    const added = Map.groupBy(
      bin.items,
      (item) =>
        `${getOrCreate(profiles, item.profile, () => profiles.size)} ${topologyOf(item)} ${JSON.stringify(item.need)}`,
    );
    const sizes = [...new Set([...classes.keys(), ...added.keys()])].map(
      (key) => (classes.get(key)?.items.length ?? 0) + (added.get(key)?.length ?? 0),
    );
    if (sizes.reduce((steps, size) => (steps * (size + 1) * (size + 2)) / 2, 1) > search.budget) break;
    taken.add(bin);
    for (const [key, items] of added) {
      const first = items[0] as Item;
      const choices = search
        .choicesOf(first.profile)
        .filter(({ family }) => [family.topology, ''].includes(topologyOf(first)));
      getOrCreate(classes, key, () => ({ items: [], choices, stride: 0 })).items.push(...items);
    }
  }
  const best = taken.size > 0 ? yield* solve([...classes.values()], search) : undefined;
  if (!best || !isLess(costOfAll(best, search.cost), costOfAll([...taken], search.cost))) return [...bins];
  return [...best, ...bins.filter((bin) => !taken.has(bin))];
}

/** A state is how many pods of each class are packed. Its cost is the minimum over the loads of its last node. */
function* solve(classes: PodClass[], search: Search): Work<Bin[] | undefined> {
  let states = 1;
  for (const podClass of classes) [podClass.stride, states] = [states, states * (podClass.items.length + 1)];
  // Some node must hold a pod of the state's first class, so only patterns with such a pod are tried.
  const patterns = Map.groupBy(patternsOf(classes, search), ({ counts }) =>
    counts.findIndex((count) => count > 0),
  );
  const least = new Float64Array(states).fill(Infinity, 1);
  const last: Pattern[] = [];
  for (let state = 1; state < states; state++) {
    if (isBreak(state)) yield;
    const have = classes.map(({ stride, items }) => Math.floor(state / stride) % (items.length + 1));
    for (const pattern of patterns.get(have.findIndex((count) => count > 0)) ?? []) {
      if (pattern.state > state) continue;
      const cost = (least[state - pattern.state] as number) + search.cost(pattern.offer);
      if (
        cost < (least[state] as number) &&
        pattern.counts.every((count, podClass) => count <= (have[podClass] as number))
      )
        [least[state], last[state]] = [cost, pattern];
    }
  }
  if (least[states - 1] === Infinity) return undefined;
  const bins: Bin[] = [];
  for (let state = states - 1, pattern = last[state]; pattern; pattern = last[(state -= pattern.state)]) {
    const { counts, choice, offer, load } = pattern;
    const items = counts.flatMap((count, podClass) => classes[podClass]?.items.splice(0, count) ?? []);
    bins.push({ items, choice, offer, load });
  }
  return bins;
}

/** Every way to load one node, with its cheapest offer. */
function patternsOf(classes: PodClass[], { catalog }: Search): Pattern[] {
  const patterns: Pattern[] = [];
  const extend = (
    base: Pick<Pattern, 'counts' | 'state' | 'load'>,
    from: number,
    choices?: Choice[],
  ): void => {
    const { counts, state, load } = base;
    for (const [index, { items, choices: own, stride }] of classes.entries()) {
      if (index < from || counts[index] === items.length) continue;
      const more = counts.with(index, (counts[index] as number) + 1);
      const heavier = plus(load, (items[0] as Item).need);
      const fitting = own.flatMap((each) => {
        const other = choices ? choices.find(({ family }) => family === each.family) : each;
        const choice = other && catalog.intersect(other, each);
        const offer = choice && cheapestFor(heavier, choice.best);
        return offer ? [{ choice, offer }] : [];
      });
      const [cheapest] = fitting.sort((a, b) => a.offer.price - b.offer.price);
      if (!cheapest || !mayShare(classes, more)) continue;
      const pattern = { counts: more, state: state + stride, load: heavier, ...cheapest };
      const remaining = fitting.map(({ choice }) => choice);
      patterns.push(pattern);
      extend(pattern, index, remaining);
    }
  };
  extend({ counts: classes.map(() => 0), state: 0, load: NOTHING }, 0);
  return patterns;
}

/** Whether these pods may be on one node, in whatever order they come. */
function mayShare(classes: PodClass[], counts: number[]): boolean {
  const profiles = classes.map(({ items }) => (items[0] as Item).profile);
  return profiles.every((own, index) => {
    if (own.scope !== 'host' || counts[index] === 0) return true;
    const counted = (counter: PodCounter): number => {
      const isCounted = (at: number): boolean => counter.perHost && !!profiles[at]?.counts.includes(counter);
      return counts.reduce((total, count, podClass) => (isCounted(podClass) ? total + count : total), 0);
    };
    return (
      own.avoid.every((counter) => counted(counter) <= Number(own.counts.includes(counter))) &&
      own.spread.every(({ counter, maxSkew }) => counted(counter) <= maxSkew)
    );
  });
}
