import {
  isAsleep,
  isHibernating,
  isInService,
  trafficWakesOn,
  wasUsedInSleep,
  type Cluster,
  type GatewayClient,
  type Wake,
} from '@ebbtide/sdk';
import { COLUMNS } from './cluster-columns';
import type { EbbCommand } from './ebb-command';
import { print, progress, Table, type Columns, type OutputOptions } from './output';
import { pollFor, type WaitOptions } from './waiting';

type Reader = Pick<GatewayClient, 'listNodes' | 'explain'>;

const WAKE_COLUMNS: Columns<Wake> = {
  'WOKEN AT': ({ at }) => at.replace(/\.\d+/, ''),
  CAUSE: ({ cause }) => cause,
  DETAIL: ({ detail }) => detail,
};

export function addSleepCommand(cluster: EbbCommand): void {
  cluster
    .subcommand(
      'sleep <name>',
      'hibernate a cluster now: stop its pods and release its nodes until it is next used',
    )
    .waitOptions('it has no node and, unless its --sleep-after is never, no control plane')
    .gatewayAction(async (gateway, name: string, options: WaitOptions & OutputOptions) => {
      const written = await gateway.sleepCluster(name);
      let now = written;
      await pollFor(options, `cluster ${name} to hibernate`, async () => {
        const read = await gateway.getCluster(name);
        // Another gateway replica's cache may be older than our write.
        if (Number(read.metadata.resourceVersion) > Number(now.metadata.resourceVersion)) now = read;
        return hasHibernated(gateway, now, written);
      });
      if (options.wait && !isAsleep(now))
        progress(
          'Its nodes are released. Its control plane keeps running, because its --sleep-after is never.',
        );
      print(now, options, COLUMNS);
    });
}

/** Whether the hibernation that the command started is complete. It throws if that hibernation has been ended. */
export async function hasHibernated(gateway: Reader, now: Cluster, written: Cluster): Promise<boolean> {
  const { name, uid } = written.metadata;
  if (now.metadata.uid !== uid) throw new Error(`Cluster ${name} was deleted.`);
  if (!isInService(now)) throw new Error(`Cluster ${name} was switched off, or is being deleted.`);
  const { hibernation, wakes = [] } = now.status;
  // A cluster that was already asleep has no record of a hibernation.
  if (isAsleep(now) && !wasUsedInSleep(now) && !hibernation?.wokenAt) return true;
  if (!isHibernating(now)) {
    const detail = wakes[0]?.detail;
    throw new Error(`Cluster ${name} was woken again.${detail ? ` ${detail}` : ''}`);
  }
  if ((await gateway.listNodes(name)).some(({ status }) => status.teardown !== 'Done')) return false;
  if (now.spec.sleepAfter) return now.spec.sleepAfter === 'never';
  // Only the explanation shows the operator's default.
  const { sleep } = await gateway.explain(name);
  return sleep?.never ?? false;
}

/** Prints the history of wakes below a cluster's row. */
export function printWakes(cluster: Cluster, options: OutputOptions): void {
  const { spec, status } = cluster;
  if (!status.wakes?.length) return;
  process.stdout.write('\n');
  new Table(WAKE_COLUMNS, options).add(status.wakes);
  if (spec.maxWakesPerDay === undefined) return;
  const count = trafficWakesOn(cluster, Date.now());
  process.stdout.write(`\nWakes by traffic today (UTC): ${count} of at most ${spec.maxWakesPerDay}\n`);
}
