import { Clock } from '@ebbtide/clock';
import { VolumeCache } from '@ebbtide/clusters';
import { backoffMs, KeyedMutex, within } from '@ebbtide/concurrency';
import { applyStatus, Hosting, withTransitionTime } from '@ebbtide/hosting';
import { EbbtideError, messageOf, openBackupRequest, type Cluster, type Condition } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { BACKED_UP, intervalOf, isDue, isRequested, mayBeBackedUp, STORED_WHILE_OFF } from './due';
import { StoredBackups } from './stored-backups';

const MANAGER = 'ebbtide-backups';
const PAUSE_MS = 5_000;
/** Limits concurrent backups of clusters with volumes, which can take hours. An account has at most one running. */
const MAX_CONCURRENT_WITH_VOLUMES = 4;
const DUE_CHECK_MS = 1_000;
const RETRY_MS = { first: 30_000, cap: 1_800_000 };

/** Takes scheduled and requested backups, one at a time for each etcd. Backups with volumes run in the background, in parallel. */
@Injectable()
export class BackupSchedule implements OnLeading {
  /** By cluster id, the time of the newest stored backup. This cache saves listing the archive at every check. */
  private readonly newest = new Map<string, number | undefined>();
  private readonly etcdMutex = new KeyedMutex();
  /** The accounts for which a backup with volumes is running. */
  private readonly busyAccounts = new Set<string>();
  private readonly failures = new Map<string, { count: number; retryAt: number }>();

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly backups: StoredBackups,
    private readonly log: Log,
    private readonly volumes: VolumeCache,
    private readonly clock: Clock,
  ) {}

  onLeading(): void {
    this.hosting.clusters.onChange(({ spec }, { deleted }) => {
      if (deleted) for (const map of [this.newest, this.failures]) map.delete(spec.id);
    });
    setInterval(() => this.hosting.leadership.holds && void this.backUpDueClusters(), PAUSE_MS).unref();
  }

  async backUpDueClusters(): Promise<void> {
    const byEtcd = Map.groupBy(this.hosting.clusters.list(), ({ spec }) => spec.store);
    const idle = [...byEtcd].filter(([etcd]) => !this.etcdMutex.isBusy(etcd));
    await Promise.all(idle.map(([etcd, all]) => this.etcdMutex.run(etcd, () => this.backUpInOrder(all))));
  }

  private async backUpInOrder(clusters: Cluster[]): Promise<void> {
    for (const { spec } of clusters) {
      const cluster = this.hosting.cluster(spec.id);
      if (!cluster || !mayBeBackedUp(cluster) || !this.hosting.manages(cluster.metadata)) continue;
      const everyMs = intervalOf(cluster, this.settings.backupEveryMs);
      if (!everyMs && openBackupRequest(cluster, this.newest.get(spec.id)) === undefined) continue;
      if (this.clock.now() < (this.failures.get(spec.id)?.retryAt ?? 0)) continue;
      const attempt = (): Promise<void> =>
        this.backUpIfDue(cluster, everyMs).catch((error: unknown) => this.fail(cluster, error));
      if (!this.volumes.ofCluster(spec.id).some(({ status }) => status.created)) await attempt();
      else if (!this.busyAccounts.has(spec.account) && this.busyAccounts.size < MAX_CONCURRENT_WITH_VOLUMES) {
        this.busyAccounts.add(spec.account);
        // Wait briefly, so that a cluster that is not due frees its slot before the next cluster is considered.
        await within(
          DUE_CHECK_MS,
          attempt().finally(() => this.busyAccounts.delete(spec.account)),
        );
      }
    }
  }

  private async backUpIfDue(cluster: Cluster, everyMs: number | undefined): Promise<void> {
    const { id } = cluster.spec;
    if (!this.newest.has(id)) {
      const last = (await this.backups.list(id)).at(-1);
      this.newest.set(id, last && Date.parse(last.takenAt));
    }
    const [now, lastAt] = [this.clock.now(), this.newest.get(id)];
    const isScheduled = everyMs !== undefined && isDue(cluster, everyMs, lastAt, now);
    if (!isScheduled && !isRequested(cluster, lastAt, now)) return;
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
    const retryAt = this.clock.now() + backoffMs(count, RETRY_MS.first, RETRY_MS.cap);
    this.failures.set(id, { count, retryAt });
    this.log.warn({ cluster: id, error: messageOf(error) }, 'A scheduled backup failed and will be retried');
    const cause =
      error instanceof EbbtideError ? error.message : "The control-plane service's log has the cause.";
    const message = `The scheduled backup failed, and will be retried. ${cause}`;
    await this.report(cluster, { status: 'False', reason: 'BackupFailed', message });
  }

  private async report(
    cluster: Cluster,
    outcome: Pick<Condition, 'status' | 'reason' | 'message'>,
  ): Promise<void> {
    const condition = { type: BACKED_UP, observedGeneration: cluster.metadata.generation, ...outcome };
    const conditions = [withTransitionTime(cluster, condition, this.clock)];
    await applyStatus(this.hosting, cluster, MANAGER, { conditions }).catch((error: unknown) =>
      this.log.warn(
        { cluster: cluster.spec.id, error: messageOf(error) },
        "A Cluster's status update failed",
      ),
    );
  }
}
