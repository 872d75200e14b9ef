import { Clock } from '@ebbtide/clock';
import { afterSync, ifAbsent, Pods, watch, type Requeue } from '@ebbtide/controller-kit';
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
import { loadOf } from './load';

/** Changes within this time are written together. The delay also keeps the write from slowing a cluster's first pod. */
const LAG_MS = 1_000;

/** Updates `status.load` of each cluster that is awake. It is for display only. */
@Injectable()
export class LoadReconciler {
  private readonly due = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'loads',
      watches: [
        tenants.inEach((tenant) => [
          watch(tenant.watch(Pods), () => this.schedule(tenant)),
          afterSync(tenant.watch(Pods), () => this.schedule(tenant)),
        ]),
      ],
      reconcile: (id) => this.reconcile(id),
    });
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
    const [cluster, pods] = [this.hosting.cluster(id), this.tenants.get(id)?.watch(Pods)];
    if (!cluster || !pods?.current) return undefined;
    const load = loadOf(pods.list());
    if (!isUnchanged({ load: cluster.status.load }, { load }))
      await applyStatus(this.hosting, cluster, 'scaler-load', { load }).catch(ifAbsent);
    return undefined;
  }
}
