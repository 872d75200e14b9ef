import {
  DURATION_HINT,
  LIFETIME_HINT,
  MAX_NODES_LIMIT,
  parseDuration,
  parseLifetime,
  type Cluster,
  type CreateClusterRequest,
} from '@ebbtide/sdk';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { connect, untilDeleted, untilReady } from './gateway';
import { age, outputOption, print, progress, wholeNumber, type Columns, type OutputOptions } from './output';

interface WaitOptions {
  wait?: boolean;
  timeout: string;
}

const COLUMNS: Columns<Cluster> = {
  NAME: ({ metadata }) => metadata.name,
  PHASE: ({ status }) => (status.reason ? `${status.phase} (${status.reason})` : status.phase),
  AGE: ({ metadata }) => age(metadata.creationTimestamp),
  URL: ({ status }) => status.url,
};

export function addClusterCommands(program: Command): void {
  const cluster = program.command('cluster').description('create, list and delete clusters');

  cluster
    .command('create <name>')
    .description('create a cluster')
    .option('--wait', 'return once it is Ready')
    .addOption(timeoutOption())
    .option(
      '--hold <duration>',
      "how long a node stays after its last pod (default: the operator's, 2m)",
      duration,
    )
    .option(
      '--max-nodes <count>',
      "the most nodes to rent (default: the operator's, 10)",
      wholeNumber(1, MAX_NODES_LIMIT),
    )
    .option(
      '--node-lifetime <duration>',
      "how long a node is rented before it is replaced (default: the operator's, 24h)",
      lifetime,
    )
    .addOption(outputOption())
    .action(
      async (name: string, options: WaitOptions & OutputOptions & Omit<CreateClusterRequest, 'name'>) => {
        const { hold, maxNodes, nodeLifetime } = options;
        const gateway = await connect();
        const created = await gateway.createCluster({ name, hold, maxNodes, nodeLifetime });
        const ready = await waitIfAsked(options, `cluster ${name} to be Ready`, (signal) =>
          untilReady(gateway, name, signal),
        );
        print(ready ?? created, options, COLUMNS);
      },
    );

  cluster
    .command('list')
    .description('list your clusters')
    .addOption(outputOption())
    .action(async (options: OutputOptions) => {
      print(
        await (await connect()).listClusters(),
        options,
        COLUMNS,
        'You have no clusters. `ebb cluster create NAME` makes one.',
      );
    });

  cluster
    .command('get <name>')
    .description('show one cluster')
    .addOption(outputOption())
    .action(async (name: string, options: OutputOptions) => {
      print(await (await connect()).getCluster(name), options, {
        ...COLUMNS,
        MESSAGE: ({ status }) => status.message,
      });
    });

  cluster
    .command('delete <name>')
    .description("give back a cluster's nodes, and erase its data and keys")
    .option('--wait', 'return once it is gone')
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name: string, options: WaitOptions & OutputOptions) => {
      const gateway = await connect();
      const deleted = await gateway.deleteCluster(name);
      await waitIfAsked(options, `cluster ${name} to be deleted`, (signal) =>
        untilDeleted(gateway, deleted, signal),
      );
      if (options.output === 'json') print(deleted, options, COLUMNS);
      else progress(`Cluster ${name} is ${options.wait ? 'deleted' : 'being deleted'}.`);
    });

  program
    .command('kubeconfig <name>')
    .description('print a kubeconfig for a cluster')
    .action(async (name: string) => void process.stdout.write(await (await connect()).kubeconfig(name)));
}

function duration(text: string): string {
  if (parseDuration(text) === undefined) throw new InvalidArgumentError(`It must be ${DURATION_HINT}.`);
  return text;
}

function lifetime(text: string): string {
  if (parseLifetime(text) === undefined) throw new InvalidArgumentError(`It must be ${LIFETIME_HINT}.`);
  return text;
}

function timeoutOption(): Option {
  return new Option('--timeout <duration>', 'how long --wait waits').argParser(duration).default('5m');
}

async function waitIfAsked<T>(
  { wait, timeout }: WaitOptions,
  what: string,
  until: (signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  if (!wait) return undefined;
  progress(`Waiting for ${what}.`);
  const signal = AbortSignal.timeout(Math.min(2 ** 31 - 1, Math.ceil(parseDuration(timeout) ?? 0)));
  return until(signal).catch((error: unknown) => {
    throw signal.aborted
      ? new Error(`Waited ${timeout} for ${what}. It goes on without us: see \`ebb cluster get\`.`)
      : error;
  });
}
