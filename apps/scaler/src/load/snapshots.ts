import { DaemonSets, Nodes } from '@ebbtide/controller-kit';
import { Hosting, Tenants } from '@ebbtide/hosting';
import type { Pod, Workload } from '@ebbtide/pods';
import type { Explanation } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import type { DaemonSet } from 'kubernetes-types/apps/v1';
import type { Node } from 'kubernetes-types/core/v1';
import { needsWarnings } from '../findings/findings';
import { NO_WARNINGS_READ, Warnings } from '../findings/warnings';
import { waitingPods } from '../plan-report/waiting-pods';
import { areWatchesSynced, workloadsOf } from '../scaling/cluster-state';
import { ScalingReconciler } from '../scaling/scaling.reconciler';

/** What is in a cluster at one moment. */
export interface Snapshot {
  pods: readonly Pod[];
  workloads: readonly Workload[];
  daemonSets: readonly DaemonSet[];
  nodes: readonly Node[];
  /** By `namespace/name`: why a pod has no node, according to the last plan. */
  waiting: ReadonlyMap<string, Explanation['pods'][number]>;
  warnings: Warnings;
}

/** Takes snapshots from the informers' caches. There is none of a cluster whose informers are not in sync. */
@Injectable()
export class Snapshots {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly scaler: ScalingReconciler,
  ) {}

  of(clusterId: string): Snapshot | undefined {
    const tenant = this.tenants.get(clusterId);
    if (!tenant || !areWatchesSynced(tenant)) return undefined;
    const { pods, workloads = [] } = workloadsOf(tenant);
    // During a hibernation, the last plan is one from before it.
    const cluster = this.hosting.cluster(clusterId);
    const last = cluster?.status.hibernation ? undefined : this.scaler.lastPlan(clusterId);
    const waiting = last ? waitingPods(last.plan.explain().pods, last, cluster) : [];
    return {
      pods,
      workloads,
      daemonSets: tenant.watch(DaemonSets).list(),
      nodes: tenant.watch(Nodes).list(),
      waiting: new Map(waiting.map((entry) => [entry.pod, entry])),
      warnings: NO_WARNINGS_READ,
    };
  }

  /** Also reads the cluster's Events, if only they can explain a pod or a workload. */
  async withWarnings(clusterId: string): Promise<Snapshot | undefined> {
    const [snapshot, api] = [this.of(clusterId), this.tenants.get(clusterId)?.api];
    return snapshot && api && needsWarnings(snapshot)
      ? { ...snapshot, warnings: await Warnings.read(api) }
      : snapshot;
  }
}
