import { setTimeout as sleep } from 'node:timers/promises';
import { Clock, watch, type Controller, type Requeue } from '@ebbtide/controller-kit';
import { applyStatus, Hosting, WatchedAccounts } from '@ebbtide/hosting';
import { isDeleting, messageOf, refOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { prefixOf, Store } from '../etcd/store';
import { Runtime } from '../runtime/runtime';
import { ControlPlaneSettings } from '../settings';
import { withinQuota } from './account-quota';
import { AUTHORIZATION_FILE, authorizationConfig } from './authorization';
import { RecentWrites } from './recent-writes';
import { newsOf, storageStatus, type Standing } from './report';
import { recordedUse, restrictionFor, startingRestriction, type Restriction } from './restriction';
import { SizeMeter, type Metered } from './size-meter';

/** The scan keeps out of the way of a wake. Growth is counted from the first moment all the same. */
const SCAN_DELAY_MS = 3_000;
const REPORT_GAP_MS = 5_000;
/** `written` drains with no event to tell of it. */
const RESTRICTED_RECHECK_MS = 5_000;

interface Watched {
  instanceId: string;
  meter: SizeMeter;
  writes: RecentWrites;
  restriction: Restriction | undefined;
  /** Whether the control plane's file is known to say `restriction`. */
  enforced: boolean;
  reportedAt: number;
}

/** Measures each running cluster's use of etcd, restricts one that passes its limit, and reports both. */
@Injectable()
export class StorageCaps {
  private readonly watched = new Map<string, Watched>();
  /** Of clusters that ran lately: switching one off and on must not empty its bucket. */
  private readonly pastWrites = new LRUCache<string, RecentWrites>({ max: 1_000 });
  // Two queues, so that a slow hosting cluster delays no restriction.
  private readonly enforcing: Controller;
  private readonly reporting: Controller;

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly runtime: Runtime,
    private readonly store: Store,
    private readonly accounts: WatchedAccounts,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const meteredClustersOf = (account: string): string[] =>
      accounts.clustersOf(account).flatMap(({ spec }) => (this.watched.has(spec.id) ? spec.id : []));
    this.enforcing = hosting.leadership.controller({
      name: 'storage-caps',
      for: watch(
        hosting.clusters,
        ({ spec, status }) => (!!status.instance || this.watched.has(spec.id)) && spec.id,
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

  /** As measured, or else as its status has it. */
  standingOf(stored: Cluster): Standing {
    const { storeLimit } = this.settings;
    const { cluster, note } = withinQuota(stored, this.accounts, storeLimit);
    const { bytes, limit } = recordedUse(cluster, storeLimit);
    const watched = this.watched.get(cluster.spec.id);
    if (watched) return { bytes: watched.meter.bytes, limit, note, restriction: watched.restriction };
    return { bytes, limit, note, restriction: startingRestriction(cluster, storeLimit) };
  }

  private async enforce(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    const instance = cluster && this.hosting.runs(refOf(cluster)) ? cluster.status.instance : undefined;
    if (this.watched.get(id)?.instanceId !== instance?.id) this.forget(id);
    if (!cluster || !instance) return;
    const watched = this.watched.get(id) ?? this.watch(cluster, instance.id);
    const { meter, writes, restriction: present } = watched;

    const { limit } = this.standingOf(cluster);
    const use = { bytes: meter.bytes, written: writes.level(limit, this.clock.now()), limit };
    // A use that is not known lifts nothing.
    const restriction = restrictionFor(use, present) ?? (meter.exact ? undefined : present);
    if (restriction !== present) {
      this.log.info({ cluster: id, ...use, restriction }, "A cluster's storage restriction changed");
      Object.assign(watched, { restriction, enforced: false });
    }
    if (!restriction && !meter.exact) return;
    if (!watched.enforced) {
      await this.runtime.updateFile(
        id,
        AUTHORIZATION_FILE,
        authorizationConfig(this.runtime.folderOf(id), restriction),
      );
      watched.enforced = true;
    }
    this.reporting.enqueue(id);
    return restriction && { at: this.clock.now() + RESTRICTED_RECHECK_MS };
  }

  private async report(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    const watched = this.watched.get(id);
    if (!cluster || !watched?.enforced) return;
    const news = newsOf(cluster, this.standingOf(cluster));
    if (!news) return;
    const due = watched.reportedAt + REPORT_GAP_MS;
    if (news === 'size' && this.clock.now() < due) return { at: due };
    await this.write(id);
    watched.reportedAt = this.clock.now();
  }

  private async write(id: string): Promise<void> {
    const cluster = this.hosting.cluster(id);
    if (!cluster || isDeleting(cluster)) return;
    const standing = this.standingOf(cluster);
    if (newsOf(cluster, standing))
      await applyStatus(this.hosting, cluster, 'gateway-storage', storageStatus(cluster, standing));
  }

  private watch(cluster: Cluster, instanceId: string): Watched {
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
    const { restriction } = this.standingOf(cluster);
    const watched = { instanceId, meter, writes, restriction, enforced: false, reportedAt: 0 };
    this.watched.set(id, watched);
    return watched;
  }

  private keysOf({ spec }: Cluster): Metered {
    const { store } = this;
    return {
      async *follow(signal, onStart) {
        yield* (await store.history(spec)).follow(prefixOf(spec.id), signal, onStart);
      },
      async *read(revision, signal) {
        await sleep(SCAN_DELAY_MS, undefined, { signal });
        yield* (await store.data(spec)).read(prefixOf(spec.id), revision);
      },
    };
  }

  private forget(id: string): void {
    const watched = this.watched.get(id);
    if (!watched) return;
    watched.meter.stop();
    // Or what a cluster wrote in runs too short for a scan would never count.
    this.write(id).catch((error: unknown) =>
      this.log.warn({ cluster: id, error: messageOf(error) }, 'A status could not be written'),
    );
    this.pastWrites.set(id, watched.writes);
    this.watched.delete(id);
  }
}
