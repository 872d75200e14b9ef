import { interruption } from '@ebbtide/processes';
import { messageOf } from '@ebbtide/sdk';
import { burst } from './burst/burst';
import { cliCommands } from './cli/commands';
import { clusterPage } from './cli/cluster-page';
import { cliConsole } from './cli/console';
import { logView } from './cli/log-view';
import { CONTROL_PLANE } from './control-plane/control-plane';
import { bundleDownload } from './first-pod/bundle-download';
import { firstPod } from './first-pod/first-pod';
import { throughRecords } from './first-pod/through-records';
import { hosted } from './hosted/hosted';
import { imageLoads } from './images/loads';
import { INGRESS } from './ingress/ingress';
import { logs } from './logs/logs';
import { largeLists } from './neighbours/large-lists';
import { neighbours } from './neighbours/neighbours';
import { network } from './network/network';
import { policies } from './network/policies';
import { planner } from './planner/planner';
import { scalerMemory } from './scaler/memory';
import { secrets } from './secrets/secrets';
import { VOLUMES } from './volumes/volumes';

/** Each prints its figures beside their baselines and targets, and resolves to whether it met them. */
const BENCHMARKS: Record<string, (signal: AbortSignal) => Promise<boolean>> = {
  'first-pod': firstPod,
  bundle: bundleDownload,
  records: throughRecords,
  burst,
  planner,
  'scaler-memory': scalerMemory,
  ...CONTROL_PLANE,
  secrets,
  'images:logs': logs,
  hosted,
  'network:paths': network,
  'network:policies': policies,
  ...VOLUMES,
  ...INGRESS,
  'images:load': imageLoads,
  'neighbours:requests': neighbours,
  'neighbours:lists': largeLists,
  'cli:commands': cliCommands,
  'cli:console': cliConsole,
  'cli:cluster-page': clusterPage,
  'cli:log-view': logView,
};

/** A part, `whole:part`, also runs when its whole is asked for. */
function namesOf(name: string): string[] {
  return [name.replace(/:.*/, ''), name];
}

async function main(asked: string[]): Promise<void> {
  const known = [...new Set(Object.keys(BENCHMARKS).flatMap(namesOf))];
  const unknown = asked.find((name) => !known.includes(name));
  if (unknown)
    throw new Error(`There is no benchmark ${JSON.stringify(unknown)}. The names are: ${known.join(', ')}.`);
  const signal = interruption();
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (asked.length > 0 && !namesOf(name).some((each) => asked.includes(each))) continue;
    if (!(await benchmark(signal))) process.exitCode = 1;
  }
}

await main(process.argv.slice(2)).catch((error: unknown) => {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
});
