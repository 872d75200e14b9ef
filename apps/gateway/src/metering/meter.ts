import { VolumeCache } from '@ebbtide/clusters';
import { atStart, watch } from '@ebbtide/controller-kit';
import { Hosting, isUnchanged, requestFor, AccountCache, type ClusterController } from '@ebbtide/hosting';
import {
  homeNamespace,
  KEPT_MONTHS,
  LABELS,
  timeOfStep,
  UsageRecords,
  type Cluster,
  type NodeClaim,
  type Tide,
  type UsageRecord,
  type UsageRecordSpec,
  type UsageReport,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { blankFor, monthOf, NOTHING, tally, totalOf } from './tally';
import { isAwake, levelOf, steadyPriceOf, withLevel } from './tide';
import { withVolumeBytes } from './volume-usage';

/** The queue key for finding the UsageRecords that are still open. No cluster has this id. */
const UNFINISHED = 'unfinished';

/**
 * Maintains each cluster's UsageRecord. It writes only when a control plane or node starts or stops, or CPU demand
 * changes.
 */
@Injectable()
export class Meter {
  private readonly controller: ClusterController;

  constructor(
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly volumes: VolumeCache,
  ) {
    this.controller = hosting.controller({
      name: 'usage',
      for: watch(hosting.clusters, (cluster, { previous, deleted }) => {
        const hasChanged =
          isAwake(cluster) !== isAwake(previous) || (previous && cpuOf(previous) !== cpuOf(cluster));
        return (deleted || hasChanged) && { key: cluster.spec.id, cluster: cluster.metadata };
      }),
      watches: [
        atStart(() => ({ key: UNFINISHED, cluster: undefined })),
        // A NodeClaim that already has a receipt when first seen is in an awake cluster, which is reconciled anyway.
        watch(hosting.nodeClaims, (claim, { previous, deleted }) => {
          const ends = deleted && !claim.status.endedAt;
          const hasAdvanced = previous && stageOf(previous) !== stageOf(claim);
          return (ends || hasAdvanced) && requestFor(claim.spec.cluster);
        }),
      ],
      reconcile: (id) => (id === UNFINISHED ? this.enqueueUnfinished() : this.record(id)),
    });
  }

  async report(account: string, month = monthOf(this.hosting.clock.now())): Promise<UsageReport> {
    const now = this.hosting.clock.now();
    const used = (await this.recordsOf(account)).flatMap(({ spec }) =>
      tally(spec, NOTHING, now).months.flatMap((each) =>
        each.month === month ? { ...each, cluster: spec.cluster } : [],
      ),
    );
    const clusters = used
      .map(({ cluster, ...each }) => ({
        ...cluster,
        deleted: !this.hosting.cluster(cluster.id),
        ...totalOf([each]),
      }))
      .sort((a, b) => a.name.localeCompare(b.name));
    const report = { month, clusters, total: totalOf(used) };
    if (month !== monthOf(now)) return report;
    return withVolumeBytes(report, this.accounts.clustersOf(account), this.volumes.ofCluster);
  }

  async tideOf(cluster: Cluster): Promise<Omit<Tide, 'nodes'>> {
    const { api, namespace, clock } = this.hosting;
    const stored = await api.get(UsageRecords, { namespace, name: cluster.spec.id });
    const record = this.upToDate(stored?.spec ?? blankFor(cluster));
    const { months } = tally(record, NOTHING, clock.now());
    const oldestKept = `${months[0]?.month ?? ''}-01T00:00:00Z`;
    return {
      points: record.tide ?? [],
      now: clock.timestamp(),
      since: months.length < KEPT_MONTHS ? cluster.metadata.creationTimestamp : oldestKept,
      used: totalOf(months),
      peakPricePerHour: record.peakPricePerHour ?? 0,
    };
  }

  async erase(account: string): Promise<void> {
    for (const { metadata } of await this.recordsOf(account))
      await this.hosting.api.delete(UsageRecords, metadata);
  }

  /** A cluster may have been deleted while no replica was leading, which leaves its record open. */
  private async enqueueUnfinished(): Promise<undefined> {
    const { api, namespace } = this.hosting;
    const { items } = await api.list(UsageRecords, { namespace, labelSelector: LABELS.open });
    this.controller.enqueue(items.map(({ metadata }) => ({ key: metadata.name, cluster: undefined })));
  }

  private async recordsOf(account: string): Promise<UsageRecord[]> {
    const { api, namespace } = this.hosting;
    const labelSelector = `${LABELS.home}=${homeNamespace(account)}`;
    return (await api.list(UsageRecords, { namespace, labelSelector })).items;
  }

  private upToDate(record: UsageRecordSpec): UsageRecordSpec {
    const cluster = this.hosting.cluster(record.cluster.id);
    const claims = this.hosting.nodeClaimsOf(record.cluster.id);
    const now = this.hosting.clock.now();
    const counted = tally(record, { awake: isAwake(cluster), claims }, now);
    // The history of a deleted cluster can't be viewed, so it is dropped.
    return cluster
      ? withLevel(counted, levelOf(cluster, claims), now, steadyPriceOf(claims))
      : { ...counted, tide: undefined };
  }

  private async record(id: string): Promise<undefined> {
    const { api, namespace } = this.hosting;
    const stored = await api.get(UsageRecords, { namespace, name: id });
    const cluster = this.hosting.cluster(id);
    const before = stored?.spec ?? (cluster && blankFor(cluster));
    if (!before) return;
    const spec = this.upToDate(before);
    if (isUnchanged(before, spec)) return;
    const isOpen = spec.awakeSince !== undefined || spec.nodes.length > 0;
    const labels = { [LABELS.home]: homeNamespace(spec.account), ...(isOpen && { [LABELS.open]: 'true' }) };
    await (stored
      ? api.replace(UsageRecords, { metadata: { ...stored.metadata, labels }, spec })
      : api.create(UsageRecords, { metadata: { namespace, name: id, labels }, spec }));
  }
}

function cpuOf({ status }: Cluster): number {
  return status.load?.cpu ?? 0;
}

function stageOf({ status }: NodeClaim): string {
  return `${timeOfStep(status, 'receipt') ?? 0} ${status.endedAt ?? ''}`;
}
