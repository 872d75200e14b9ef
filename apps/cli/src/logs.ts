import { retrying } from '@ebbtide/concurrency';
import {
  formatAge,
  formatBytes,
  KEPT_LOGS,
  outcomeOfRun,
  parseWorkload,
  withVisibleControls,
  WORKLOAD_HINT,
  type GatewayClient,
  type KeptLog,
} from '@ebbtide/sdk';
import type { EbbCommand } from './ebb-command';
import { codeOf } from './failure';
import { age, isData, print, printData, progress, type Columns, type OutputOptions } from './output';
import { someOf } from './text';

const RETENTION = `Logs are kept for ${formatAge(KEPT_LOGS.ageMs)}.`;

interface Options extends OutputOptions {
  namespace?: string;
  container?: string;
  latest?: boolean;
}

const COLUMNS: Columns<KeptLog> = {
  NAMESPACE: ({ namespace }) => namespace,
  WORKLOAD: ({ owners }) => owners.map(({ kind, name }) => `${kind.toLowerCase()}/${name}`).at(-1),
  POD: ({ pod }) => pod,
  CONTAINER: ({ container }) => container,
  RESTART: ({ restart }) => restart,
  STATUS: ({ state, reason }) => reason ?? state,
  EXIT: ({ exitCode }) => exitCode,
  SIZE: ({ bytes }) => formatBytes(bytes),
  AGE: ({ updatedAt }) => age(updatedAt),
  '+NODE': ({ node }) => node,
  '+STARTED': ({ startedAt }) => startedAt,
  '+FINISHED': ({ finishedAt }) => finishedAt,
};

export function addLogsCommand(program: EbbCommand): void {
  program
    .command('logs <name> [workload]')
    .description(
      'print the kept output of job/NAME, cronjob/NAME, deploy/NAME or a pod, or list what is kept, without waking the cluster',
    )
    .option(
      '-n, --namespace <name>',
      'the namespace (default: `default` for a workload, and all for the list)',
    )
    .option('-c, --container <name>', 'only this container of each pod')
    .option('--latest', 'only the newest pod')
    .gatewayAction(async (gateway, name: string, workload: string | undefined, options: Options) => {
      if (workload !== undefined && !parseWorkload(workload))
        throw new Error(`The workload must be ${WORKLOAD_HINT}.`);
      const namespace = options.namespace ?? (workload && 'default');
      const logs = selected(await gateway.listLogs(name, { namespace, workload }), options);
      if (!workload) return print(logs, options, COLUMNS, `Cluster ${name} has no such logs. ${RETENTION}`);
      if (logs.length === 0) throw new Error(await whyNone(gateway, name, workload, options));
      const read = ({ id }: KeptLog): Promise<Buffer | undefined> => outputOf(gateway, name, id);
      if (isData(options)) {
        const withOutput = [];
        for (const log of logs)
          withOutput.push({ ...log, outputBase64: (await read(log))?.toString('base64') });
        return void printData(withOutput, options);
      }
      for (const log of logs) await printRun(log, await read(log));
    });
}

function selected(logs: KeptLog[], { container, latest }: Options): KeptLog[] {
  const found = logs.filter((log) => container === undefined || log.container === container);
  return latest ? found.filter(({ podUid }) => podUid === found.at(-1)?.podUid) : found;
}

/** Returns undefined if the log was erased since it was listed. */
async function outputOf(gateway: GatewayClient, name: string, id: string): Promise<Buffer | undefined> {
  const read = async (): Promise<Buffer> => {
    const chunks: Uint8Array[] = [];
    for await (const chunk of gateway.readLog(name, id)) chunks.push(chunk);
    return Buffer.concat(chunks);
  };
  // A workload may have more runs than the account may make requests at once.
  return retrying(read, (error, failures) => codeOf(error) === 'too-many' && failures < 10 && 1_000).catch(
    (error: unknown) => {
      if (codeOf(error) === 'not-found') return undefined;
      throw error;
    },
  );
}

async function printRun(log: KeptLog, output: Buffer | undefined): Promise<void> {
  progress(headingOf(log));
  if (!output) progress('Its output is no longer kept.');
  else if (log.truncated)
    progress(`Only the last ${formatBytes(output.length) ?? ''} of its output are kept.`);
  const shown = output && process.stdout.isTTY ? forTerminal(output) : output;
  if (shown) await new Promise((resolve) => process.stdout.write(shown, resolve));
  progress(`<== ${outcomeOfRun(log)}`);
}

/** Shows control characters as escapes, and ends the last line. */
export function forTerminal(output: Buffer): string {
  const text = withVisibleControls(output.toString());
  return text === '' || text.endsWith('\n') ? text : `${text}\n`;
}

function headingOf({ namespace, pod, container, restart, node, startedAt }: KeptLog): string {
  const run = restart > 0 ? `, restart ${restart}` : '';
  return `==> Pod ${namespace}/${pod}, container ${container}${run}, on ${node}${startedAt ? `, started ${startedAt}` : ''}`;
}

async function whyNone(
  gateway: GatewayClient,
  name: string,
  workload: string,
  options: Options,
): Promise<string> {
  const { namespace = 'default', container } = options;
  const anywhere = await gateway.listLogs(name, { workload });
  const here = anywhere.filter((log) => log.namespace === namespace);
  const listed = (names: string[]): string => someOf([...new Set(names)], 5);
  if (here.length > 0)
    return `No logs of a container ${container ?? ''} of ${workload} are kept. Its containers are: ${listed(here.map((log) => log.container))}.`;
  const none = `No logs of ${workload} in namespace ${namespace} are kept.`;
  return anywhere.length > 0
    ? `${none} Give one of these namespaces with -n: ${listed(anywhere.map((log) => log.namespace))}.`
    : `${none} ${RETENTION} \`ebb logs ${name}\` lists them.`;
}
