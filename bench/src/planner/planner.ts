import { setImmediate } from 'node:timers/promises';
import { plan, planning, type ClusterState } from '@ebbtide/planner';
import { COMMON_LABELS, type Shape } from '@ebbtide/sdk';
import { DEFAULT_SHAPES } from '@ebbtide/settings';
import { inSlices } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import { hardware, median, printLine } from '../figures';
import { firstFitDecreasing, lowerBound, optimum } from './baselines';
import { asJson, makeShapes, makeWants, seeded, SORTS, type Want } from './workload';

const ROUNDS = 9;
const PLAIN = ['plain'] as const;
const SHAPES = makeShapes(seeded(1));

/** The planner's prices and times, each beside a baseline. */
export async function planner(signal: AbortSignal): Promise<boolean> {
  printLine(`\nplanner: ${SHAPES.length} shapes, on ${hardware()}`);
  const met = [...(await times(signal)), ...(await prices(signal))];
  return met.every(Boolean);
}

function row(title: string, measured: string, baseline: string, ratio: number, target: number): boolean {
  const met = ratio <= target + 1e-9;
  printLine(
    `  ${title.padEnd(66)}${measured.padStart(10)}${baseline.padStart(10)}   ${ratio.toFixed(3)}×   target ${target}×: ${met ? 'met' : 'MISSED'}`,
  );
  return met;
}

function stateOf(json: string, shapes: readonly Shape[]): ClusterState {
  const { items } = JSON.parse(json) as { items: Pod[] };
  return { pods: items, nodes: [], shapes, commonLabels: COMMON_LABELS, holdMs: 0, maxNodes: Infinity };
}

function priceFor(wants: readonly Want[], shapes: readonly Shape[]): number {
  const { rent, unplaced } = plan(stateOf(asJson(wants), shapes), 0);
  if (unplaced[0]) throw new Error(`${unplaced[0].pod} was left out: ${unplaced[0].reason}`);
  const prices = new Map(shapes.map(({ name, pricePerHour }) => [name, pricePerHour]));
  return rent.reduce((total, { shape }) => total + (prices.get(shape) ?? NaN), 0);
}

async function prices(signal: AbortSignal): Promise<boolean[]> {
  printLine(
    `${'Price: the worst of the seeds'.padEnd(68)}${'planner'.padStart(10)}${'baseline'.padStart(10)}`,
  );
  const worst = async (
    title: string,
    sizes: number[],
    sorts: readonly Want['sort'][],
    shapes: readonly Shape[],
    baseline: typeof optimum,
    target: number,
  ): Promise<boolean> => {
    const pairs: [number, number][] = [];
    for (const [seed, size] of sizes.entries()) {
      await setImmediate(undefined, { signal });
      const wants = makeWants(seeded(seed * 7_919 + size), size, sorts);
      pairs.push([priceFor(wants, shapes), baseline(wants, shapes)]);
    }
    const [ours = NaN, theirs = NaN] = pairs.sort(([a, b], [c, d]) => c / d - a / b)[0] ?? [];
    return row(`${title} (${sizes.length})`, ours.toFixed(1), theirs.toFixed(1), ours / theirs, target);
  };
  const repeat = (count: number, ...sizes: number[]): number[] =>
    Array.from({ length: count }, () => sizes).flat();
  return [
    await worst(
      '2,000 in fifths, to first-fit-decreasing',
      repeat(5, 2_000),
      SORTS,
      SHAPES,
      firstFitDecreasing,
      1,
    ),
    await worst('20,000 in fifths, to first-fit-decreasing', [20_000], SORTS, SHAPES, firstFitDecreasing, 1),
    await worst(
      '10 to 2,000 plain, to first-fit-decreasing',
      repeat(5, 10, 20, 50, 200, 2_000),
      PLAIN,
      SHAPES,
      firstFitDecreasing,
      1,
    ),
    await worst('200 plain, to the LP bound', repeat(20, 200), PLAIN, SHAPES, lowerBound, 1.05),
    await worst(
      '500 to 20,000 plain, to the LP bound',
      [...repeat(5, 500, 2_000), 20_000],
      PLAIN,
      SHAPES,
      lowerBound,
      1.05,
    ),
    await worst(
      '200 to 2,000 plain, default shapes, to the LP bound',
      repeat(10, 200, 2_000),
      PLAIN,
      DEFAULT_SHAPES,
      lowerBound,
      1.05,
    ),
    await worst('1 to 8 plain, to the optimum', repeat(5, 1, 2, 3, 4, 5, 6, 7, 8), PLAIN, SHAPES, optimum, 1),
    await worst(
      '1 to 8 plain, default shapes, to the optimum',
      repeat(5, 1, 2, 3, 4, 5, 6, 7, 8),
      PLAIN,
      DEFAULT_SHAPES,
      optimum,
      1,
    ),
  ];
}

async function times(signal: AbortSignal): Promise<boolean[]> {
  const ms = (value: number): string => `${value.toFixed(1)}ms`;
  const sizes = [2_000, 20_000].map((count) => ({
    json: asJson(makeWants(seeded(count), count, SORTS)),
    parse: [] as number[],
    plan: [] as number[],
  }));
  // Each plan gets pods that it has never seen. The sizes take turns, and the first two rounds only warm up.
  for (let round = -2; round < ROUNDS; round++) {
    for (const size of sizes) {
      await setImmediate(undefined, { signal });
      const start = performance.now();
      const state = stateOf(size.json, SHAPES);
      const parsed = performance.now();
      plan(state, 0);
      if (round < 0) continue;
      size.plan.push(performance.now() - parsed);
      size.parse.push(parsed - start);
    }
  }
  const [small, large] = sizes.map((size) => ({
    json: size.json,
    parse: median(size.parse),
    plan: median(size.plan),
  }));
  if (!small || !large) return [];
  const waitFor = async (more: Partial<ClusterState>): Promise<{ longest: number; whole: number }> => {
    const rounds: { longest: number; whole: number }[] = [];
    while (rounds.length < 3) rounds.push(await longestWait({ ...stateOf(large.json, SHAPES), ...more }));
    return {
      longest: median(rounds.map(({ longest }) => longest)),
      whole: median(rounds.map(({ whole }) => whole)),
    };
  };
  const shape = SHAPES.find(({ cpu }) => cpu === 8) as Shape;
  const nodes = Array.from({ length: 500 }, (_, index) => ({
    name: `node-${index}`,
    shape,
    state: 'ready' as const,
  }));
  const waits = {
    'with no cap': await waitFor({}),
    'with a cap of 10': await waitFor({ maxNodes: 10 }),
    'with 500 nodes held, of 1,000': await waitFor({ maxNodes: 1_000, nodes }),
  };

  printLine(`${'Time: medians'.padEnd(68)}${'planner'.padStart(10)}${'baseline'.padStart(10)}`);
  const met = [
    row('2,000 in fifths, to JSON.parse', ms(small.plan), ms(small.parse), small.plan / small.parse, 2),
    row('20,000 in fifths, to JSON.parse', ms(large.plan), ms(large.parse), large.plan / large.parse, 2),
    row('20,000 to 2,000', ms(large.plan), ms(small.plan), large.plan / small.plan, 12),
    ...Object.entries(waits).map(([title, { longest, whole }]) =>
      row(`Another's longest wait, to 20,000 ${title}`, ms(longest), ms(whole), longest / whole, 0.2),
    ),
  ];
  const range = (values: number[]): string => `${ms(Math.min(...values))} to ${ms(Math.max(...values))}`;
  printLine(
    `  Ranges: ${sizes.map((size) => `${range(size.plan)}, against ${range(size.parse)}`).join('; ')}.`,
  );
  printLine(
    `  That is ${Math.round(2e6 / small.plan)} and ${Math.round(2e7 / large.plan)} pods a second. A pod has ${Math.round(large.json.length / 20_000)} bytes.`,
  );
  return met;
}

/** Plans one pod for another cluster, over and over, while a large plan is made as the scaler makes it. */
async function longestWait(large: ClusterState): Promise<{ longest: number; whole: number }> {
  const start = performance.now();
  const small = { ...large, pods: large.pods.slice(0, 1), nodes: [], shapes: DEFAULT_SHAPES };
  const state = { planning: true };
  const done = setImmediate()
    .then(() => inSlices(planning(large, 0)))
    .finally(() => (state.planning = false));
  let longest = 0;
  while (state.planning) {
    const asked = performance.now();
    await setImmediate();
    await inSlices(planning(small, 0));
    longest = Math.max(longest, performance.now() - asked);
  }
  await done;
  return { longest, whole: performance.now() - start };
}
