import { AUDIT_TAIL, type Cluster, type GatewayClient } from '@ebbtide/sdk';
import type { Command } from 'commander';
import { addBackupCommands } from './backup';
import { COLUMNS, DETAIL_COLUMNS, SETTING_COLUMNS, SHARED_COLUMNS } from './cluster-columns';
import { addClusterFlags, requestOf, updateOf, versionOption, type ClusterFlags } from './cluster-flags';
import { connect } from './gateway';
import { off, ready, rotated, upgraded, type Goal } from './goals';
import { outputOption, print, printData, progress, wholeNumber, type OutputOptions } from './output';
import { confirm, isInteractive, yesOption, type YesOptions } from './prompts';
import { addShareCommands } from './share';
import { toJson } from './text';
import { warnOfErasedVolumes, warnOfScratchVolumes } from './volumes';
import { addWaitFlags, untilDeleted, untilGoal, waitIfAsked, type WaitOptions } from './waiting';
import { clusterChanges, listChanges, printChanges, watchOption, type WatchOptions } from './watching';

export function addClusterCommands(program: Command): void {
  const cluster = program.command('cluster').description('create, change, list and delete clusters');

  addChange(
    addClusterFlags(cluster.command('create <name>')).description('create a cluster'),
    ['Ready', ready],
    (gateway, name, flags) => gateway.createCluster(requestOf(name, flags)),
  );

  addClusterFlags(cluster.command('set <name>'))
    .description("change a cluster's settings; the value `none` unsets a flag")
    .addOption(outputOption())
    .action(async (name: string, options: OutputOptions & ClusterFlags) => {
      const update = updateOf(options);
      if (Object.values(update).every((value) => value === undefined))
        throw new Error('Give at least one flag to set. `ebb cluster set --help` lists them.');
      print(await (await connect()).updateCluster(name, update), options, SETTING_COLUMNS);
    });

  addChange(
    cluster.command('up <name>').description('switch a cluster on, or wake it'),
    ['Ready', ready],
    (gateway, name) => gateway.updateCluster(name, { running: true }),
  );

  addChange(
    cluster
      .command('down <name>')
      .description("release a cluster's nodes and switch it off; its data and durable volumes stay"),
    ['off', off],
    async (gateway, name) => {
      await warnOfScratchVolumes(gateway, name);
      return gateway.updateCluster(name, { running: false });
    },
  );

  addChange(
    cluster
      .command('upgrade <name>')
      .description(
        'back a cluster up, upgrade it to the next Kubernetes minor version, and replace its nodes',
      )
      .addOption(versionOption('the minor version to upgrade to (default: the next)')),
    ['upgraded', upgraded],
    (gateway, name, { version }) => gateway.upgradeCluster(name, { version }),
  );

  addChange(
    cluster.command('rotate-ca <name>').description("replace a cluster's CA while its nodes keep working"),
    ['on its new CA', rotated],
    (gateway, name) => gateway.rotateCa(name),
  );

  addBackupCommands(cluster);
  addShareCommands(cluster);

  cluster
    .command('list')
    .description('list your clusters, without waking them')
    .option('--shared', 'list the clusters that others share with you instead')
    .addOption(watchOption())
    .addOption(outputOption())
    .action(async ({ shared = false, ...options }: WatchOptions & { shared?: boolean }) => {
      const gateway = await connect();
      const [columns, none] = shared
        ? [SHARED_COLUMNS, 'Nobody shares a cluster with you.']
        : [COLUMNS, 'You have no clusters. `ebb cluster create NAME` makes one.'];
      if (options.watch) await printChanges(listChanges(gateway, shared), options, columns, none);
      else print(await (shared ? gateway.listShared() : gateway.listClusters()), options, columns, none);
    });

  cluster
    .command('get <name>')
    .description('show one cluster, without waking it')
    .addOption(watchOption())
    .addOption(outputOption())
    .action(async (name: string, options: WatchOptions) => {
      const gateway = await connect();
      if (options.watch) await printChanges(() => clusterChanges(gateway, name), options, DETAIL_COLUMNS);
      else print(await gateway.getCluster(name), options, DETAIL_COLUMNS);
    });

  cluster
    .command('audit <name>')
    .description("print the newest events of a cluster's audit log as JSON lines, without waking it")
    .option('--tail <count>', 'how many events', wholeNumber(1, AUDIT_TAIL.most), AUDIT_TAIL.usual)
    .addOption(outputOption())
    .action(async (name: string, { tail, output }: OutputOptions & { tail: number }) => {
      const events = await (await connect()).auditLog(name, tail);
      if (!printData(events, { output }))
        process.stdout.write(events.map((event) => `${toJson(event)}\n`).join(''));
    });

  addWaitFlags(cluster.command('delete <name>'), 'it is gone')
    .description("release a cluster's nodes, and erase its data, volumes, secrets and keys")
    .addOption(yesOption())
    .addOption(outputOption())
    .action(async (name: string, options: WaitOptions & OutputOptions & YesOptions) => {
      const gateway = await connect();
      // Fail before the confirmation prompt if the cluster does not exist.
      if (isInteractive()) await gateway.getCluster(name);
      const count = await warnOfErasedVolumes(gateway, name);
      const volumes = count === 1 ? 'that volume' : `those ${count} volumes`;
      const contents = count === 0 ? 'its data and secrets' : `its data, its secrets and ${volumes}`;
      await confirm(`Delete cluster ${name}, with ${contents}, for good?`, options);
      const deleted = await gateway.deleteCluster(name);
      await waitIfAsked(options, `cluster ${name} to be deleted`, (signal) =>
        untilDeleted(gateway, deleted, signal),
      );
      if (!printData(deleted, options))
        progress(`Cluster ${name} is ${options.wait ? 'deleted' : 'being deleted'}.`);
    });
}

/** Defines a command that changes a cluster, optionally waits until it reaches a state, and prints it. */
function addChange(
  command: Command,
  [state, goal]: [string, Goal],
  write: (gateway: GatewayClient, name: string, flags: ClusterFlags) => Promise<Cluster>,
): void {
  addWaitFlags(command, `it is ${state}`)
    .addOption(outputOption())
    .action(async (name: string, options: WaitOptions & OutputOptions & ClusterFlags) => {
      const gateway = await connect();
      const written = await write(gateway, name, options);
      const reached = await waitIfAsked(options, `cluster ${name} to be ${state}`, (signal) =>
        untilGoal(gateway, written, goal, signal),
      );
      print(reached ?? written, options, COLUMNS);
    });
}
