import { WatchedVolumes } from '@ebbtide/clusters';
import { backoffMs, KeyedMutex, within } from '@ebbtide/concurrency';
import { Clock } from '@ebbtide/controller-kit';
import { applyStatus, Hosting, timed } from '@ebbtide/hosting';
import { EbbtideError, messageOf, type Cluster, type Condition } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { BACKED_UP, intervalOf, isDue, STORED_WHILE_OFF } from './due';
import { StoredBackups } from './stored-backups';

const MANAGER = 'ebbtide-backups';
const PAUSE_MS = 5_000;
/** Such a backup can take hours. Each account has at most one of these under way. */
const WITH_VOLUMES_AT_ONCE = 4;
const DUE_CHECK_MS = 1_000;
const RETRY_MS = { first: 30_000, cap: 1_800_000 };

/** Takes the scheduled backups of all clusters, one at a time from each etcd. Those with volumes go beside them. */
@Injectable()
export class BackupSchedule implements OnLeading {
  /** When each cluster's newest stored backup was taken, so that a pass reads no folder. */
  private readonly newest = new Map<string, number | undefined>();
  private readonly stores = new KeyedMutex();
  /** The accounts of which a cluster with volumes is being backed up. */
  private readonly busyAccounts = new Set<string>();
  private readonly failures = new Map<string, { count: number; retryAt: number }>();

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly backups: StoredBackups,
    private readonly log: Log,
    private readonly volumes: WatchedVolumes,
    private readonly clock: Clock,
  ) {}

  onLeading(): void {
    this.hosting.clusters.onChange(({ spec }, { deleted }) => {
      if (deleted) for (const map of [this.newest, this.failures]) map.delete(spec.id);
    });
    setInterval(() => this.hosting.leadership.holds && void this.pass(), PAUSE_MS).unref();
  }

  async pass(): Promise<void> {
    const byStore = Map.groupBy(this.hosting.clusters.list(), ({ spec }) => spec.store);
    const free = [...byStore].filter(([store]) => !this.stores.isBusy(store));
    await Promise.all(free.map(([store, clusters]) => this.stores.run(store, () => this.passOver(clusters))));
  }

  private async passOver(clusters: Cluster[]): Promise<void> {
    for (const { spec } of clusters) {
      const cluster = this.hosting.cluster(spec.id);
      const everyMs = cluster && intervalOf(cluster, this.settings.backupEveryMs);
      if (!everyMs || !this.hosting.runs(cluster.metadata)) continue;
      if (this.clock.now() < (this.failures.get(spec.id)?.retryAt ?? 0)) continue;
      const attempt = (): Promise<void> =>
        this.backUpIfDue(cluster, everyMs).catch((error: unknown) => this.fail(cluster, error));
      if (!this.volumes.ofCluster(spec.id).some(({ status }) => status.created)) await attempt();
      else if (!this.busyAccounts.has(spec.account) && this.busyAccounts.size < WITH_VOLUMES_AT_ONCE) {
        this.busyAccounts.add(spec.account);
        // One that is not due is over at once, and so takes no other's place.
        await within(
          DUE_CHECK_MS,
          attempt().finally(() => this.busyAccounts.delete(spec.account)),
        );
      }
    }
  }

  private async backUpIfDue(cluster: Cluster, everyMs: number): Promise<void> {
    const { id } = cluster.spec;
    if (!this.newest.has(id)) {
      const last = (await this.backups.list(id)).at(-1);
      this.newest.set(id, last && Date.parse(last.takenAt));
    }
    const now = this.clock.now();
    if (!isDue(cluster, everyMs, this.newest.get(id), now)) return;
    const name = await this.backups.take(cluster, 'scheduled');
    this.newest.set(id, now);
    this.failures.delete(id);
    const isOff = !cluster.spec.running && cluster.status.reason === 'off';
    const message = `The last scheduled backup is ${name}.`;
    await this.report(cluster, { status: 'True', reason: isOff ? STORED_WHILE_OFF : 'Stored', message });
  }

  private async fail(cluster: Cluster, error: unknown): Promise<void> {
    const { id } = cluster.spec;
    const count = (this.failures.get(id)?.count ?? 0) + 1;
    this.failures.set(id, {
      count,
      retryAt: this.clock.now() + backoffMs(count, RETRY_MS.first, RETRY_MS.cap),
    });
    this.log.warn({ cluster: id, error: messageOf(error) }, 'A scheduled backup failed and will be repeated');
    const cause =
      error instanceof EbbtideError ? error.message : "The control-plane service's log has the cause.";
    const message = `The scheduled backup failed, and is tried again. ${cause}`;
    await this.report(cluster, { status: 'False', reason: 'BackupFailed', message });
  }

  private async report(
    cluster: Cluster,
    outcome: Pick<Condition, 'status' | 'reason' | 'message'>,
  ): Promise<void> {
    const condition = { type: BACKED_UP, observedGeneration: cluster.metadata.generation, ...outcome };
    await applyStatus(this.hosting, cluster, MANAGER, { conditions: [timed(cluster, condition)] }).catch(
      (error: unknown) =>
        this.log.warn({ cluster: cluster.spec.id, error: messageOf(error) }, 'A status could not be written'),
    );
  }
}
