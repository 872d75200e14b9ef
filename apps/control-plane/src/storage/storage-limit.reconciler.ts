import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '@ebbtide/clock';
import { watch, type Controller, type Requeue } from '@ebbtide/controller-kit';
import { AccountCache, applyStatus, Hosting } from '@ebbtide/hosting';
import { isDeleting, messageOf, refOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { prefixOf, SharedEtcd } from '../etcd/shared-etcd';
import { Runtime } from '../runtime/runtime';
import { ControlPlaneSettings } from '../settings';
import { withinQuota } from './account-quota';
import { AUTHORIZATION_FILE, authorizationConfig } from './authorization';
import { RecentWrites } from './recent-writes';
import { statusChangeOf, storageStatus, type StorageUsage } from './report';
import { recordedUse, restrictionFor, startingRestriction, type Restriction } from './restriction';
import { SizeMeter, type Metered } from './size-meter';

/** The scan is delayed so that it does not slow a wake. The watch counts growth from the start anyway. */
const SCAN_DELAY_MS = 3_000;
const REPORT_GAP_MS = 5_000;
/** `written` falls over time with no event, so a restricted cluster is checked at this interval. */
const RESTRICTED_RECHECK_MS = 5_000;

interface Measurement {
  instanceId: string;
  meter: SizeMeter;
  writes: RecentWrites;
  restriction: Restriction | undefined;
  /** Whether `restriction` is known to have been written to the API server's authorization file. */
  enforced: boolean;
  reportedAt: number;
}

/** Measures each running cluster's use of etcd, restricts one that passes its limit, and reports both. */
@Injectable()
export class StorageLimitReconciler {
  private readonly measured = new Map<string, Measurement>();
  /** Kept for clusters that ran recently, so that switching one off and on does not reset its write rate limit. */
  private readonly pastWrites = new LRUCache<string, RecentWrites>({ max: 1_000 });
  // Two controllers, so that a slow status write to the hosting cluster never delays a restriction.
  private readonly enforcing: Controller;
  private readonly reporting: Controller;

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly runtime: Runtime,
    private readonly etcd: SharedEtcd,
    private readonly accounts: AccountCache,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const meteredClustersOf = (account: string): string[] =>
      accounts.clustersOf(account).flatMap(({ spec }) => (this.measured.has(spec.id) ? spec.id : []));
    this.enforcing = hosting.leadership.controller({
      name: 'storage-caps',
      for: watch(
        hosting.clusters,
        ({ spec, status }) => (!!status.instance || this.measured.has(spec.id)) && spec.id,
      ),
      watches: [
        // An account's clusters share its quota, so a change in the size of one changes the limit of the others.
        watch(hosting.clusters, ({ spec, status }, { previous, deleted }) => {
          const resized = deleted || (previous && previous.status.storage?.bytes !== status.storage?.bytes);
          return resized && !!accounts.quotasOf(spec.account).storage && meteredClustersOf(spec.account);
        }),
        watch(accounts.informer, ({ spec }) => meteredClustersOf(spec.did)),
      ],
      reconcile: (id) => this.enforce(id),
    });
    this.reporting = hosting.leadership.controller({
      name: 'storage-reports',
      reconcile: (id) => this.report(id),
    });
  }

  /** The cluster's measured use and restriction, or those recorded in its status if it is not being measured. */
  usageOf(stored: Cluster): StorageUsage {
    const { storeLimit } = this.settings;
    const { cluster, note } = withinQuota(stored, this.accounts, storeLimit);
    const { bytes, limit } = recordedUse(cluster, storeLimit);
    const measured = this.measured.get(cluster.spec.id);
    if (measured) return { bytes: measured.meter.bytes, limit, note, restriction: measured.restriction };
    return { bytes, limit, note, restriction: startingRestriction(cluster, storeLimit) };
  }

  private async enforce(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    const instance = cluster && this.hosting.manages(refOf(cluster)) ? cluster.status.instance : undefined;
    if (this.measured.get(id)?.instanceId !== instance?.id) this.forget(id);
    if (!cluster || !instance) return;
    const measured = this.measured.get(id) ?? this.watch(cluster, instance.id);
    const { meter, writes, restriction: present } = measured;

    const { limit } = this.usageOf(cluster);
    const use = { bytes: meter.bytes, written: writes.level(limit, this.clock.now()), limit };
    // A restriction is not lifted until the size has been measured exactly.
    const restriction = restrictionFor(use, present) ?? (meter.exact ? undefined : present);
    if (restriction !== present) {
      this.log.info({ cluster: id, ...use, restriction }, "A cluster's storage restriction changed");
      Object.assign(measured, { restriction, enforced: false });
    }
    if (!restriction && !meter.exact) return;
    if (!measured.enforced) {
      const config = authorizationConfig(this.runtime.folderOf(id), restriction);
      await this.runtime.updateFile(id, AUTHORIZATION_FILE, config);
      measured.enforced = true;
    }
    this.reporting.enqueue(id);
    return restriction && { at: this.clock.now() + RESTRICTED_RECHECK_MS };
  }

  private async report(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    const measured = this.measured.get(id);
    if (!cluster || !measured?.enforced) return;
    const change = statusChangeOf(cluster, this.usageOf(cluster));
    if (!change) return;
    const due = measured.reportedAt + REPORT_GAP_MS;
    if (change === 'size' && this.clock.now() < due) return { at: due };
    await this.write(id);
    measured.reportedAt = this.clock.now();
  }

  private async write(id: string): Promise<void> {
    const cluster = this.hosting.cluster(id);
    if (!cluster || isDeleting(cluster)) return;
    const usage = this.usageOf(cluster);
    if (statusChangeOf(cluster, usage))
      await applyStatus(this.hosting, cluster, 'gateway-storage', storageStatus(cluster, usage, this.clock));
  }

  private watch(cluster: Cluster, instanceId: string): Measurement {
    const { id } = cluster.spec;
    const { storeLimit } = this.settings;
    const { bytes, written } = recordedUse(cluster, storeLimit);
    const writes = this.pastWrites.get(id) ?? new RecentWrites(written, this.clock.now());
    const meter = new SizeMeter(bytes, this.keysOf(cluster), {
      changed: (added) => {
        writes.add(added);
        this.enforcing.enqueue(id);
      },
      failed: (error) =>
        this.log.warn({ cluster: id, error: messageOf(error) }, "A cluster's storage could not be measured"),
    });
    const { restriction } = this.usageOf(cluster);
    const measured = { instanceId, meter, writes, restriction, enforced: false, reportedAt: 0 };
    this.measured.set(id, measured);
    return measured;
  }

  private keysOf({ spec }: Cluster): Metered {
    const { etcd } = this;
    return {
      async *follow(signal, onStart) {
        yield* (await etcd.history(spec)).follow(prefixOf(spec.id), signal, onStart);
      },
      async *read(revision, signal) {
        await sleep(SCAN_DELAY_MS, undefined, { signal });
        yield* (await etcd.data(spec)).read(prefixOf(spec.id), revision);
      },
    };
  }

  private forget(id: string): void {
    const measured = this.measured.get(id);
    if (!measured) return;
    measured.meter.stop();
    // Record the size now. Otherwise writes during runs that are too short for a scan would never be counted.
    this.write(id).catch((error: unknown) =>
      this.log.warn({ cluster: id, error: messageOf(error) }, "A Cluster's status update failed"),
    );
    this.pastWrites.set(id, measured.writes);
    this.measured.delete(id);
  }
}
