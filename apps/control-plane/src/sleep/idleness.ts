import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { Clock, CronJobs, type KubeClient } from '@ebbtide/controller-kit';
import { Bus, messageOf, refOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { nextRunOf } from './next-run';

/** How long the CronJob controller gets to start a run that is due. After that it will not: the run is skipped. */
const CONTROLLER_PATIENCE_MS = 60_000;

/** `since` is absent while there is demand. */
export type Idle = { since?: number; nextRun?: number } | 'unknown';

/** Finds out whether a quiet cluster has work now, and when it next will. */
@Injectable()
export class Idleness {
  constructor(
    private readonly bus: Bus,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  async of(cluster: Cluster, api: KubeClient, readySince: number): Promise<Idle> {
    try {
      // CronJobs first: a run that starts between the two reads is then seen as due, or as demand.
      const nextRun = await firstRun(api, readySince, this.clock.now());
      const { idleSince } = await this.bus.send('ebb.v1.scaler.demand', { cluster: refOf(cluster) });
      return { since: idleSince === undefined ? undefined : Date.parse(idleSince), nextRun };
    } catch (error) {
      this.log.warn(
        { cluster: cluster.spec.id, error: messageOf(error) },
        'A cluster stays awake: its work is not known',
      );
      return 'unknown';
    }
  }
}

async function firstRun(api: KubeClient, readySince: number, now: number): Promise<number | undefined> {
  const patientSince = now - CONTROLLER_PATIENCE_MS;
  let first = Infinity;
  for (const job of (await api.list(CronJobs)).items) {
    // After a late wake, a run may be long overdue.
    first = Math.min(first, nextRunOf(job, readySince > patientSince ? 0 : patientSince) ?? Infinity);
    await yieldToOthers();
  }
  return first === Infinity ? undefined : first;
}
