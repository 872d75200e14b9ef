import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { Clock } from '@ebbtide/clock';
import { CronJobs, type KubeClient } from '@ebbtide/controller-kit';
import { Bus, messageOf, refOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { nextRunOf } from './next-run';

/** How long to wait for the CronJob controller to start a run that is due. After that, the run counts as skipped. */
const SKIPPED_AFTER_MS = 60_000;

/** `since` is when the cluster last had demand for nodes, and is absent while it has. `nextRun` is its next CronJob run. */
export type Idle = { since?: number; nextRun?: number } | 'unknown';

/** Finds out whether a cluster with no requests has pods that need nodes, and when its next CronJob is due. */
@Injectable()
export class Idleness {
  constructor(
    private readonly bus: Bus,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  async of(cluster: Cluster, api: KubeClient, readySince: number): Promise<Idle> {
    try {
      // Read CronJobs first. A run that starts between the two reads is then seen either as due or as demand.
      const nextRun = await firstRun(api, readySince, this.clock.now());
      const { idleSince } = await this.bus.send('ebb.v1.scaler.demand', { cluster: refOf(cluster) });
      return { since: idleSince === undefined ? undefined : Date.parse(idleSince), nextRun };
    } catch (error) {
      this.log.warn(
        { cluster: cluster.spec.id, error: messageOf(error) },
        'A cluster stays awake, because its CronJobs or its demand for nodes could not be read',
      );
      return 'unknown';
    }
  }
}

async function firstRun(api: KubeClient, readySince: number, now: number): Promise<number | undefined> {
  const skippedBefore = now - SKIPPED_AFTER_MS;
  let first = Infinity;
  for (const job of (await api.list(CronJobs)).items) {
    // Just after a late wake, even a run that is long overdue may still start, so none counts as skipped.
    first = Math.min(first, nextRunOf(job, readySince > skippedBefore ? 0 : skippedBefore) ?? Infinity);
    await yieldToOthers();
  }
  return first === Infinity ? undefined : first;
}
