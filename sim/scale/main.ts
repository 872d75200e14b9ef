import { replaceGlobals } from '../engine/globals';
import { measure, MODELS, type Measurement, type Phase } from './measure';
import { SCENARIOS } from './scenarios';

/** For ten times the work. */
const HIGHEST_RATIO = 12;
const SERVICES = ['scaler', 'node-market'];

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS);
if (!names.every((name) => Object.hasOwn(SCENARIOS, name))) {
  process.stderr.write(`The scenarios are ${Object.keys(SCENARIOS).join(' and ')}.\n`);
  process.exit(2);
}

replaceGlobals();
for (const name of names) {
  const scenario = SCENARIOS[name]!;
  print(`\n${name}: ${scenario.title}`);
  // Otherwise JIT compilation would make the small run slow, and the ratio would look better than it is.
  await measure(scenario, 0.1);
  compare(await measure(scenario, 0.1), await measure(scenario, 1));
}

function compare(tenth: Measurement, full: Measurement): void {
  const row = (label: string, unit: string, of: (run: Measurement) => number, judged = false): void => {
    const ratio = of(full) / of(tenth);
    const missed = judged && !(ratio <= HIGHEST_RATIO);
    const cells = [tenth, full].map((run) => `${of(run).toFixed(2)} ${unit}`);
    print(line(label, ...cells, ratio.toFixed(1)) + (missed ? `  over ${HIGHEST_RATIO}` : ''));
    if (missed) process.exitCode = 1;
  };
  const cpu = (phases: Phase[], payer: string): number =>
    phases.reduce((sum, { cpuMs }) => sum + (cpuMs[payer] ?? 0), 0) / 1_000;

  print(line('', 'A tenth', 'Full size', 'Ratio'));
  for (const service of SERVICES) {
    row(`${service}: live heap`, 'MiB', ({ heapBytes }) => heapBytes[service]! / 2 ** 20, true);
    row(`${service}: CPU`, 's', ({ phases }) => cpu(phases, service), true);
    for (const [at, { name }] of full.phases.entries())
      row(`  ${name}`, 's', ({ phases }) => cpu([phases[at]!], service));
  }
  for (const kind of ['infra', 'snapshot'] as const)
    row(`The largest ${kind}`, 'KiB', ({ largestBytes }) => largestBytes[kind] / 2 ** 10);
  row('The models: CPU', 's', ({ phases }) => cpu(phases, MODELS));
  for (const [at, { name }] of full.phases.entries())
    row(`Simulated time: ${name}`, 's', ({ phases }) => phases[at]!.simulatedMs / 1_000);
}

function line(label: string, ...cells: string[]): string {
  return label.padEnd(30) + cells.map((cell) => cell.padStart(12)).join('');
}

function print(text: string): void {
  process.stdout.write(`${text}\n`);
}
