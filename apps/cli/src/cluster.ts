import { AUDIT_TAIL, matchesSelector, type Cluster, type GatewayClient } from '@ebbtide/sdk';
import { warnOfExpiryIn } from './accounts/expiry';
import { addBackupCommands } from './backup';
import { COLUMNS, DETAIL_COLUMNS, SETTING_COLUMNS, SHARED_COLUMNS } from './cluster-columns';
import { addDeleteCommand } from './cluster-delete';
import { addClusterFlags, requestOf, updateOf, versionOption, type ClusterFlags } from './cluster-flags';
import type { EbbCommand } from './ebb-command';
import { warnOfEndOfLife } from './end-of-life';
import { connect } from './gateway';
import type { GoalName } from './goals';
import { addSleepCommand, printWakes } from './hibernation';
import { NO_MATCH, selectorOption, type SelectorOptions } from './labels';
import { isData, print, printData, wholeNumber, type OutputOptions } from './output';
import { addShareCommands } from './share';
import { toJson } from './text';
import { warnOfScratchVolumes } from './volumes';
import { waitForGoal, type WaitOptions } from './waiting';
import { clusterChanges, listChanges, printChanges, type WatchOptions } from './watching';

type ListOptions = WatchOptions & SelectorOptions & { shared?: boolean };

export function addClusterCommands(program: EbbCommand): void {
  const cluster = program.subcommand('cluster', 'create, change, list and delete clusters');

  const create = addClusterFlags(cluster.subcommand('create <name>', 'create a cluster'));
  addChange(create, 'Ready', (gateway, name, flags) => gateway.createCluster(requestOf(name, flags)));

  const set = cluster.subcommand('set <name>', "change a cluster's settings; the value `none` unsets a flag");
  addClusterFlags(set).printingAction(async (name: string, options: OutputOptions & ClusterFlags) => {
    const update = updateOf(options);
    if (Object.values(update).every((value) => value === undefined))
      throw new Error('Give at least one flag to set. `ebb cluster set --help` lists them.');
    print(await (await connect()).updateCluster(name, update), options, SETTING_COLUMNS);
  });

  const up = cluster.subcommand('up <name>', 'switch a cluster on, or wake it');
  addChange(up, 'Ready', (gateway, name) => gateway.updateCluster(name, { running: true }));

  const down = cluster.subcommand(
    'down <name>',
    "release a cluster's nodes and switch it off; its data and durable volumes stay",
  );
  addChange(down, 'off', async (gateway, name) => {
    await warnOfScratchVolumes(gateway, name);
    return gateway.updateCluster(name, { running: false });
  });

  addSleepCommand(cluster);

  const upgrade = cluster.subcommand(
    'upgrade <name>',
    'back a cluster up, upgrade it to the next Kubernetes minor version, and replace its nodes',
  );
  upgrade.addOption(versionOption('the minor version to upgrade to (default: the next)'));
  addChange(upgrade, 'upgraded', (gateway, name, { version }) => gateway.upgradeCluster(name, { version }));

  const rotate = cluster.subcommand(
    'rotate-ca <name>',
    "replace a cluster's CA while its nodes keep working",
  );
  addChange(rotate, 'on its new CA', (gateway, name) => gateway.rotateCa(name));

  addBackupCommands(cluster);
  addShareCommands(cluster);

  cluster
    .subcommand('list', 'list your clusters, without waking them')
    .option('--shared', 'list the clusters that others share with you instead')
    .addOption(selectorOption('list only the clusters whose labels match'))
    .watchOption()
    .gatewayAction(async (gateway, { shared = false, selector, ...options }: ListOptions) => {
      const [columns, none] = shared
        ? [SHARED_COLUMNS, 'Nobody shares a cluster with you.']
        : [COLUMNS, 'You have no clusters. `ebb cluster create NAME` makes one.'];
      const whenEmpty = selector ? NO_MATCH : none;
      const matches = (each: Cluster): boolean => matchesSelector(each, selector ?? []);
      if (options.watch)
        return printChanges(listChanges(gateway, shared, matches), options, columns, whenEmpty);
      const clusters = await (shared ? gateway.listShared() : gateway.listClusters());
      if (!shared) warnOfExpiryIn(clusters);
      print(clusters.filter(matches), options, columns, whenEmpty);
    });

  cluster
    .subcommand('get <name>', 'show one cluster and its last wakes from hibernation, without waking it')
    .watchOption()
    .gatewayAction(async (gateway, name: string, options: WatchOptions) => {
      if (options.watch) return printChanges(() => clusterChanges(gateway, name), options, DETAIL_COLUMNS);
      const found = await gateway.getCluster(name);
      warnOfExpiryIn([found]);
      print(found, options, DETAIL_COLUMNS);
      if (!isData(options)) printWakes(found, options);
      await warnOfEndOfLife(gateway, found);
    });

  cluster
    .command('audit <name>')
    .description("print the newest events of a cluster's audit log as JSON lines, without waking it")
    .option('--tail <count>', 'how many events', wholeNumber(1, AUDIT_TAIL.most), AUDIT_TAIL.usual)
    .gatewayAction(async (gateway, name: string, { tail, output }: OutputOptions & { tail: number }) => {
      const events = await gateway.auditLog(name, tail);
      if (!printData(events, { output }))
        process.stdout.write(events.map((event) => `${toJson(event)}\n`).join(''));
    });

  addDeleteCommand(cluster);
}

/** Defines a command that changes a cluster, optionally waits until it reaches a state, and prints it. */
function addChange(
  command: EbbCommand,
  state: GoalName,
  write: (gateway: GatewayClient, name: string, flags: ClusterFlags) => Promise<Cluster>,
): void {
  command
    .waitOptions(`it is ${state}`)
    .gatewayAction(async (gateway, name: string, options: WaitOptions & OutputOptions & ClusterFlags) => {
      const written = await write(gateway, name, options);
      print(await waitForGoal(gateway, written, state, options), options, COLUMNS);
    });
}
