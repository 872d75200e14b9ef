import { interruption } from '@ebbtide/host';
import { messageOf } from '@ebbtide/sdk';
import { burst } from './burst/burst';
import { firstPod } from './first-pod/first-pod';
import { planner } from './planner/planner';

/** Each prints its figures beside their baselines and targets, and resolves to whether it met them. */
const BENCHMARKS: Record<string, (signal: AbortSignal) => Promise<boolean>> = {
  'first-pod': firstPod,
  burst,
  planner,
};

async function main(asked: string[]): Promise<void> {
  const known = Object.keys(BENCHMARKS);
  const unknown = asked.find((name) => !known.includes(name));
  if (unknown)
    throw new Error(`There is no benchmark ${JSON.stringify(unknown)}. The names are: ${known.join(', ')}.`);
  const signal = interruption();
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    if (!(await benchmark(signal))) process.exitCode = 1;
  }
}

await main(process.argv.slice(2)).catch((error: unknown) => {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
});
