import { Hosting, isUnchanged } from '@ebbtide/hosting';
import {
  homeNamespace,
  LABELS,
  timeOfStep,
  UsageRecords,
  type Cluster,
  type NodeClaim,
  type UsageFigures,
  type UsageRecord,
  type UsageReport,
} from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { monthOf, NOTHING, tally } from './tally';

/** No cluster has this id. */
const UNFINISHED = 'unfinished';

/** Keeps each cluster's UsageRecord. It writes only when a control plane or a node starts or ends. */
@Injectable()
export class Meter implements OnLeading {
  constructor(private readonly hosting: Hosting) {}

  onLeading(): void {
    const { api, namespace, clusters, claims } = this.hosting;
    const queue = this.hosting.queue('usage', async (id): Promise<undefined> => {
      if (id !== UNFINISHED) return this.record(id);
      const { items } = await api.list(UsageRecords, { namespace, labelSelector: LABELS.open });
      for (const { metadata } of items) queue.add(metadata.name, undefined);
    });
    queue.add(UNFINISHED, undefined);
    clusters.onChange((cluster, { previous, deleted }) => {
      if (deleted || isAwake(cluster) !== isAwake(previous)) queue.add(cluster.spec.id, cluster.metadata);
    });
    // A claim that is first seen with a receipt is in a cluster that is awake, and so is counted with that.
    claims.onChange((claim, { previous, deleted }) => {
      const ends = deleted && !claim.status.endedAt;
      if (ends || (previous && stageOf(previous) !== stageOf(claim))) queue.addCluster(claim.spec.cluster);
    });
  }

  async report(account: string, month = monthOf(Date.now())): Promise<UsageReport> {
    const clusters = (await this.recordsOf(account)).flatMap(({ spec }) => {
      const used = tally(spec, NOTHING, Date.now()).months.find((each) => each.month === month);
      if (!used) return [];
      const figures = {
        nodeHours: used.nodeSeconds / 3_600,
        awakeHours: used.awakeSeconds / 3_600,
        cost: used.cost,
      };
      return { ...spec.cluster, deleted: !this.hosting.cluster(spec.cluster.id), ...figures };
    });
    const sum = (field: keyof UsageFigures): number =>
      clusters.reduce((total, each) => total + each[field], 0);
    return {
      month,
      clusters: clusters.sort((a, b) => a.name.localeCompare(b.name)),
      total: { nodeHours: sum('nodeHours'), awakeHours: sum('awakeHours'), cost: sum('cost') },
    };
  }

  async erase(account: string): Promise<void> {
    for (const { metadata } of await this.recordsOf(account))
      await this.hosting.api.delete(UsageRecords, metadata);
  }

  private async recordsOf(account: string): Promise<UsageRecord[]> {
    const { api, namespace } = this.hosting;
    return (
      await api.list(UsageRecords, { namespace, labelSelector: `${LABELS.home}=${homeNamespace(account)}` })
    ).items;
  }

  private async record(id: string): Promise<undefined> {
    const { api, namespace } = this.hosting;
    const stored = await api.get(UsageRecords, { namespace, name: id });
    const cluster = this.hosting.cluster(id);
    const blank = cluster && { account: cluster.spec.account, cluster: { name: cluster.metadata.name, id } };
    const before = stored?.spec ?? (blank && { ...blank, months: [], nodes: [], counted: [] });
    if (!before) return;
    const spec = tally(before, { awake: isAwake(cluster), claims: this.hosting.claimsOf(id) }, Date.now());
    if (isUnchanged(before, spec)) return;
    const isOpen = spec.awakeSince !== undefined || spec.nodes.length > 0;
    const labels = { [LABELS.home]: homeNamespace(spec.account), ...(isOpen && { [LABELS.open]: 'true' }) };
    await (stored
      ? api.replace(UsageRecords, { metadata: { ...stored.metadata, labels }, spec })
      : api.create(UsageRecords, { metadata: { namespace, name: id, labels }, spec }));
  }
}

function isAwake(cluster: Cluster | undefined): boolean {
  return cluster?.status.instance !== undefined;
}

function stageOf({ status }: NodeClaim): string {
  return `${timeOfStep(status, 'receipt')} ${status.endedAt}`;
}
