import { createHash } from 'node:crypto';
import { parseArgs } from 'node:util';
import { BROKEN_RULES } from './broken-rules.js';
import { CLUSTER_INCIDENTS } from './clusters/incidents';
import { CLUSTERS } from './clusters/scenario';
import { replaceGlobals } from './engine/globals';
import { FAULTS } from './faults';
import { NODES } from './nodes-scenario';
import { run } from './run';
import { fail } from './world';

export interface Report {
  /** Every kind of fault. */
  faults: string[];
  runs: {
    seed: number;
    scenario: keyof typeof SCENARIOS;
    rule?: string;
    /** A digest of the run's whole history. */
    digest: string;
    faults: Record<string, number>;
    failure?: { check: string; message: string };
  }[];
}

const SCENARIOS = { nodes: NODES, clusters: CLUSTERS };
const NAMES = [...Object.keys(SCENARIOS), ...Object.keys(BROKEN_RULES)];
const PROGRESS_SEEDS = 1_000;

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { history: { type: 'boolean' }, json: { type: 'boolean' } },
});
const ranges = (positionals.length > 0 ? positionals : ['1-10000', 'clusters@1-2000']).map((range) => {
  const [, name, first, last = first] = /^(?:(.+)@)?(\d{1,9})(?:-(\d{1,9}))?$/.exec(range) ?? [];
  if (!(Number(first) <= Number(last)))
    refuse(`${range} is neither a seed, such as 7, nor a range, such as 1-300.`);
  if (name && !NAMES.includes(name)) refuse(`${name} is not one of ${NAMES.join(', ')}.`);
  const rule = name && name in BROKEN_RULES ? name : undefined;
  const scenario = ((rule ? BROKEN_RULES[rule]?.scenario : name) ?? 'nodes') as keyof typeof SCENARIOS;
  return { name, scenario, rule, first: Number(first), last: Number(last) };
});

replaceGlobals();
// Faults cause many errors, and capturing their stack traces is slow.
if (!flags.history) Error.stackTraceLimit = 0;
process.on('unhandledRejection', (error: Error) => fail('no uncaught error', error.stack ?? String(error)));

const report: Report = { runs: [], faults: [...FAULTS, ...Object.keys(CLUSTER_INCIDENTS)] };
const print = (line: string): unknown => flags.json || process.stdout.write(`${line}\n`);
let allSteps = 0;
for (const { name, scenario, rule, first, last } of ranges) {
  Object.assign(globalThis, { brokenRule: rule });
  for (let seed = first; seed <= last; seed++) {
    const { history, failure, faults, steps } = await run(SCENARIOS[scenario], seed);
    const digest = createHash('sha256')
      .update([steps, ...history].join('\n'))
      .digest('hex');
    report.runs.push({ seed, scenario, rule, digest, faults: faults.counts, failure });
    allSteps += steps;
    if (flags.history) print(history.join('\n'));
    if (seed % PROGRESS_SEEDS === 0 && seed < last) print(`Seeds ${first} to ${seed} have run`);
    if (!failure) continue;
    print(`Seed ${seed} fails "${failure.check}": ${failure.message}`);
    print(`  Replay it: npm run simulate -- ${name ? `${name}@` : ''}${seed} --history`);
    // A broken rule may trip another check first.
    if (rule && failure.check === BROKEN_RULES[rule]?.check) break;
  }
}
const failed = report.runs.filter(({ failure }) => failure).length;
const struck = report.runs
  .flatMap(({ faults }) => Object.values(faults))
  .reduce((sum, count) => sum + count, 0);
print(`${report.runs.length} seeds, ${allSteps} steps, ${struck} faults, ${failed} failed`);
if (flags.json) process.stdout.write(JSON.stringify(report));
process.exitCode = failed > 0 ? 1 : 0;

function refuse(why: string): never {
  process.stderr.write(`${why}\n`);
  process.exit(2);
}
