import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import { watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, keepAwake } from '@ebbtide/hosting';
import { isAsleep, isInService, messageOf, wasUsedInSleep, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { ControlPlaneSettings, maxConcurrentStarts } from '../settings';
import { wakeTimes } from './wake-times';

/** A woken cluster is marked as in use until this long after its CronJob is due. */
const AFTERWARDS_MS = 2_000;
const WAKE_BATCH_SIZE = 20;

/** Wakes sleeping clusters for their CronJobs, using one timer for all of them. */
@Injectable()
export class CronWakeReconciler {
  private readonly due = new Map<string, number>();

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    hosting.leadership.controller({
      name: 'alarms',
      for: watch(hosting.clusters, (cluster, { deleted }) => this.updateDueTime(cluster, deleted) && 'all'),
      reconcile: () => this.reconcile(),
    });
  }

  /** Records when a sleeping cluster's next CronJob is due, and returns whether that has changed. */
  private updateDueTime(cluster: Cluster, deleted: boolean): boolean {
    const { spec, status, metadata } = cluster;
    const sleeps = !deleted && isAsleep(cluster) && isInService(cluster) && !wasUsedInSleep(cluster);
    const at =
      sleeps && status.wakeAt && this.hosting.manages(metadata) ? Date.parse(status.wakeAt) : undefined;
    if (this.due.get(spec.id) === at) return false;
    if (at === undefined) this.due.delete(spec.id);
    else this.due.set(spec.id, at);
    return true;
  }

  private async reconcile(): Promise<Requeue> {
    const now = this.clock.now();
    const times = [...wakeTimes(this.due, maxConcurrentStarts(this.settings))].reverse();
    const dueNow = times.filter(([, at]) => at <= now).map(([id]) => id);
    for (let done = 0; done < dueNow.length; done += WAKE_BATCH_SIZE)
      await allOf(dueNow.slice(done, done + WAKE_BATCH_SIZE).map((id) => this.wake(id)));
    const [, at] = times.find(([, each]) => each > now) ?? [];
    // Check again in a second, since a cluster that could not be woken stays in the list.
    const again = dueNow.length > 0 ? Math.min(now + 1_000, at ?? Infinity) : at;
    return again === undefined ? undefined : { at: again };
  }

  private async wake(id: string): Promise<void> {
    const cluster = this.hosting.cluster(id);
    if (!cluster) return;
    await keepAwake(
      this.hosting,
      cluster,
      Math.max(this.clock.now(), this.due.get(id) ?? 0) + AFTERWARDS_MS,
      { cause: 'CronJob' },
    ).catch((error: unknown) =>
      this.log.warn({ cluster: id, error: messageOf(error) }, 'A cluster could not be woken for its CronJob'),
    );
  }
}
