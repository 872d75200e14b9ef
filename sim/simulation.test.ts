import { spawnSync } from 'node:child_process';
import { beforeAll, expect, test } from '@jest/globals';
import { BROKEN_RULES } from './broken-rules.js';
import { bundle } from './bundle.js';
import type { Report } from './main';

const SEEDS = 200;
const CLUSTER_SEEDS = 40;
/** How far past a broken rule's own seed to look, since a change to the product moves every history. */
const SEARCH = 500;

let program: string;
let report: Report;

/** In a process of its own, whose clock it replaces. */
function simulate(...args: string[]): { stdout: string; status: number | null } {
  const result = spawnSync(process.execPath, [program, ...args], { encoding: 'utf8', timeout: 900_000 });
  if (result.error ?? result.stderr) throw result.error ?? new Error(result.stderr);
  return result;
}

const soundRuns = (): Report['runs'] => report.runs.filter(({ rule }) => !rule);
const caught = (name: string): Report['runs'][number] | undefined =>
  report.runs.find(({ rule, failure }) => rule === name && failure?.check === BROKEN_RULES[name]?.check);

beforeAll(async () => {
  program = await bundle();
  const broken = Object.entries(BROKEN_RULES).map(([name, { seed }]) => `${name}@${seed}-${seed + SEARCH}`);
  report = JSON.parse(simulate(`1-${SEEDS}`, `clusters@1-${CLUSTER_SEEDS}`, ...broken, '--json').stdout);
}, 900_000);

test('every promise holds under every seed', () => {
  const failures = soundRuns().flatMap(({ scenario, seed, failure }) =>
    failure ? `${failure.message} Replay it: npm run simulate -- ${scenario}@${seed} --history` : [],
  );
  expect(failures).toEqual([]);
  expect(soundRuns()).toHaveLength(SEEDS + CLUSTER_SEEDS);
});

test('every kind of fault strikes', () => {
  const struck = new Set(soundRuns().flatMap(({ faults }) => Object.keys(faults)));
  expect(struck).toEqual(new Set(report.faults));
});

test.each(Object.entries(BROKEN_RULES))('the broken rule %s is caught', (name, { check }) => {
  expect(report.runs.flatMap(({ rule, failure }) => (rule === name && failure?.check) || [])).toContain(
    check,
  );
});

test('a seed replays identically in another process, and no two seeds are alike', () => {
  const originals = [SEEDS + CLUSTER_SEEDS, SEEDS + 7, SEEDS, 7].map((place) => soundRuns()[place - 1]!);
  const { runs } = JSON.parse(
    simulate(...originals.map(({ scenario, seed }) => `${scenario}@${seed}`), '--json').stdout,
  );
  expect(runs).toEqual(originals);
  expect(new Set(soundRuns().map(({ digest }) => digest)).size).toBe(SEEDS + CLUSTER_SEEDS);
}, 120_000);

test('a failure prints the command that replays it', () => {
  const { seed, rule, failure } = caught('stale-commands-rent')!;
  const { stdout, status } = simulate(`${rule}@${seed}`, '--history');
  expect(stdout).toContain(
    `${failure!.message}\n  Replay it: npm run simulate -- ${rule}@${seed} --history\n`,
  );
  expect(status).toBe(1);
}, 120_000);
