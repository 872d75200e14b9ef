import { Clock } from '@ebbtide/clock';
import { afterSync, ifAbsent, watch, type Requeue } from '@ebbtide/controller-kit';
import {
  applyStatus,
  Hosting,
  isUnchanged,
  requestFor,
  Tenants,
  type ClusterRequest,
  type Tenant,
} from '@ebbtide/hosting';
import { Injectable } from '@nestjs/common';
import { CachedPods } from '../cached-pods';
import { PAUSE_MS_PER_POD, WATCHED_KINDS } from '../scaling/cluster-state';
import { ScalingReconciler } from '../scaling/scaling.reconciler';
import { loadOf } from './load';
import { countCordoned } from './node-loads';
import { Snapshots } from './snapshots';
import { workloadListOf } from './workloads';

/** Changes within this time are written together. The delay also keeps the write from slowing a cluster's first pod. */
const LAG_MS = 1_000;
/** These keep `status.workloads` small, because every service watches every Cluster. */
const BOUNDS = { entries: 20, bytes: 5_000 };

/** Records the load, workloads and cordons of each awake cluster in its status. They are for display only. */
@Injectable()
export class LoadReconciler {
  private readonly due = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly snapshots: Snapshots,
    private readonly clock: Clock,
    tenants: Tenants,
    scaler: ScalingReconciler,
  ) {
    const controller = hosting.controller({
      name: 'loads',
      watches: [
        // A hibernating cluster is not planned, but its pods and workloads still change.
        tenants.inEach((tenant) =>
          WATCHED_KINDS.flatMap((kind) => [
            watch(tenant.watch(kind), () => this.schedule(tenant)),
            afterSync(tenant.watch(kind), () => this.schedule(tenant)),
          ]),
        ),
      ],
      minIntervalMs: (id) => (tenants.get(id)?.watch(CachedPods).size ?? 0) * PAUSE_MS_PER_POD,
      reconcile: (id) => this.reconcile(id),
    });
    scaler.onPlan((tenant) => controller.enqueue(this.schedule(tenant)));
  }

  private schedule({ clusterId, cluster }: Tenant): ClusterRequest | undefined {
    if (this.due.has(clusterId) || !this.hosting.manages(cluster)) return undefined;
    this.due.set(clusterId, this.clock.now() + LAG_MS);
    return requestFor(cluster);
  }

  private async reconcile(id: string): Promise<Requeue> {
    const at = this.due.get(id) ?? 0;
    if (this.clock.now() < at) return { at };
    this.due.delete(id);
    const [cluster, snapshot] = [this.hosting.cluster(id), this.snapshots.of(id)];
    if (!cluster || !snapshot) return undefined;
    const { load, workloads, cordonedNodes } = cluster.status;
    const status = {
      load: loadOf(snapshot.pods),
      workloads: workloadListOf(snapshot, BOUNDS),
      cordonedNodes: countCordoned(this.hosting.nodeClaimsOf(id), snapshot) || undefined,
    };
    if (!isUnchanged({ load, workloads, cordonedNodes }, status))
      await applyStatus(this.hosting, cluster, 'scaler-load', status).catch(ifAbsent);
    return undefined;
  }
}
