import { parseDuration, type Cluster } from '@ebbtide/sdk';
import { Option, type Command } from 'commander';
import { connect, untilDeleted, untilReady } from './gateway';
import { age, outputOption, print, progress, type Columns, type OutputOptions } from './output';
import { addScalingFlags, changeOf, duration, initialScalingOf, type ScalingFlags } from './scaling-flags';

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

const SCALING_COLUMNS: Columns<Cluster> = {
  NAME: ({ metadata }) => metadata.name,
  HOLD: ({ spec }) => spec.scaling?.hold,
  'MAX NODES': ({ spec }) => spec.scaling?.maxNodes,
  'NODE LIFETIME': ({ spec }) => spec.scaling?.nodeLifetime,
  'MAX PRICE': ({ spec }) => spec.scaling?.maxPricePerHour,
  'SPARE CPU': ({ spec }) => spec.scaling?.spare?.cpu,
  'SPARE MEMORY': ({ spec }) => spec.scaling?.spare?.memory,
  'OPERATOR KINDS': ({ spec }) => spec.scaling?.operatorKinds?.join(','),
};

export function addClusterCommands(program: Command): void {
  const cluster = program.command('cluster').description('create, change, list and delete clusters');

  addScalingFlags(cluster.command('create <name>'))
    .description('create a cluster')
    .option('--wait', 'return once it is Ready')
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name: string, options: WaitOptions & OutputOptions & ScalingFlags) => {
      const gateway = await connect();
      const created = await gateway.createCluster({ name, ...initialScalingOf(options) });
      const ready = await waitIfAsked(options, `cluster ${name} to be Ready`, (signal) =>
        untilReady(gateway, name, signal),
      );
      print(ready ?? created, options, COLUMNS);
    });

  addScalingFlags(cluster.command('set <name>'))
    .description('change how a cluster scales; the value `none` unsets a flag')
    .addOption(outputOption())
    .action(async (name: string, options: OutputOptions & ScalingFlags) => {
      const change = changeOf(options);
      if (Object.values(change).every((value) => value === undefined))
        throw new Error('Give at least one flag to set. `ebb cluster set --help` lists them.');
      print(await (await connect()).setScaling(name, change), options, SCALING_COLUMNS);
    });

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
