import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import { afterSync, ifAbsent, Jobs, Nodes, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, keepAwake, requestFor, Tenants, type ClusterRequest, type Tenant } from '@ebbtide/hosting';
import {
  ANY_ZONE,
  Bus,
  Clusters,
  idleAfterMsOf,
  isHibernating,
  refOf,
  type Cluster,
  type NodeClaim,
} from '@ebbtide/sdk';
import { Log, newTrace, traced } from '@ebbtide/service';
import { rentableShapes } from '@ebbtide/settings';
import { Injectable } from '@nestjs/common';
import { CachedPods } from '../cached-pods';
import { areWatchesSynced, PAUSE_MS_PER_POD, WATCHED_KINDS, workloadsOf } from '../scaling/cluster-state';
import { limitsOf, ScalerSettings } from '../settings';
import { hibernationOf, idleAt, nextStep, type Observed } from './next-step';
import { useOf, type Use } from './use';

/** Hibernates clusters that nobody uses, and rents their nodes again when they are woken. */
@Injectable()
export class HibernationReconciler {
  /** Losing an entry only restarts the cluster's idle time. */
  private readonly quiet = new WeakMap<Tenant, { since: number; generation: number; isBusy: boolean }>();

  constructor(
    private readonly settings: ScalerSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly bus: Bus,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const request = (id: string): ClusterRequest | undefined => {
      const cluster = hosting.cluster(id);
      const applies = cluster && (cluster.status.hibernation ?? idleAfterMsOf(cluster) < Infinity);
      return applies ? requestFor(refOf(cluster)) : undefined;
    };
    hosting.controller({
      name: 'hibernation',
      for: watch(hosting.clusters, ({ spec }) => request(spec.id)),
      watches: [
        watch(hosting.nodeClaims, ({ spec }) => request(spec.cluster.id)),
        tenants.inEach((tenant) => [
          watch(tenant.watch(CachedPods), () => request(tenant.clusterId)),
          watch(tenant.watch(Jobs), () => request(tenant.clusterId)),
          ...WATCHED_KINDS.map((kind) => afterSync(tenant.watch(kind), () => request(tenant.clusterId))),
        ]),
      ],
      minIntervalMs: (id) => (tenants.get(id)?.watch(CachedPods).size ?? 0) * PAUSE_MS_PER_POD,
      reconcile: (id) => this.reconcile(hosting.cluster(id)).catch(ifAbsent),
    });
  }

  /** Undefined unless the cluster's informers are in sync. */
  useIn(clusterId: string): Use | undefined {
    const tenant = this.tenants.get(clusterId);
    const isSynced = tenant && areWatchesSynced(tenant);
    return isSynced ? useOf(workloadsOf(tenant)) : undefined;
  }

  /** When the cluster hibernates if it gets no more requests. Infinity if it won't. */
  idleAt(cluster: Cluster): number {
    return idleAt(cluster, this.observe(cluster));
  }

  /** Fails with a conflict if the Cluster has changed, so that a request that was just recorded is not overlooked. */
  async hibernate(cluster: Cluster, use: Use): Promise<string> {
    const { id } = cluster.spec;
    const since = this.clock.timestamp();
    const nodes = this.tenants.require(id).watch(Nodes).list();
    const names = nodes.map(({ metadata }) => metadata?.name);
    const hibernation = hibernationOf(this.hosting.nodeClaimsOf(id), use, names, since);
    await this.patchStatus(cluster, {
      hibernation: { ...hibernation, wokenAt: null },
      // `ebb cluster sleep` also overrides the requests just before it, which would keep the control plane awake.
      usedUntil: since,
      // The gateway refuses requests while this says that no node can be rented, and the limits may change before a wake.
      pendingWork: null,
    });
    this.log.info({ cluster: id }, 'A cluster began to hibernate');
    return since;
  }

  private async reconcile(cluster: Cluster | undefined): Promise<Requeue> {
    if (!cluster) return;
    const observed = this.observe(cluster);
    const step = nextStep(cluster, observed);
    switch (step.do) {
      case 'wait':
        return step.until === undefined ? undefined : { at: step.until };
      case 'hibernate':
        return void (observed.use && (await this.hibernate(cluster, observed.use)));
      case 'release':
        return this.release(cluster, step.nodeClaims);
      case 'wake':
        return void (await keepAwake(this.hosting, cluster, observed.now, {
          cause: 'Pod',
          detail: step.detail,
        }));
      case 'rent':
        return void (await traced(newTrace(), () =>
          this.bus.send('ebb.v1.node-market.provision', {
            cluster: refOf(cluster),
            after: step.after,
            shapes: step.nodes.map(({ shape }) => shape),
            zones: step.nodes.map(({ zone }) => zone ?? ANY_ZONE),
            reason: 'The cluster was woken, and had such a node before it hibernated.',
          }),
        ));
      case 'finish-wake':
        return this.patchStatus(cluster, { hibernation: null });
    }
  }

  private observe(cluster: Cluster): Observed {
    const { id } = cluster.spec;
    const { generation } = cluster.metadata;
    const [now, use, tenant] = [this.clock.now(), this.useIn(id), this.tenants.get(id)];
    const last = tenant && this.quiet.get(tenant);
    const isBusy = !use || use.obstacles.length > 0;
    const since = last && !last.isBusy && !isBusy && last.generation === generation ? last.since : now;
    if (tenant) this.quiet.set(tenant, { since, generation, isBusy });
    return {
      now,
      use,
      quietSince: since,
      nodeClaims: this.hosting.nodeClaimsOf(id),
      shapes: rentableShapes(this.settings),
      limits: limitsOf(this.settings, cluster),
    };
  }

  private async release(cluster: Cluster, nodeClaims: NodeClaim[]): Promise<undefined> {
    const ref = refOf(cluster);
    // Requests in flight are answered first. If the gateway does not answer, none is in flight through it.
    await this.bus.send('ebb.v1.gateway.drain-requests', { cluster: ref }).catch(() => undefined);
    const latest = await this.hosting.readCluster(ref);
    if (!latest || !isHibernating(latest)) return;
    const order = { reason: 'The cluster is hibernating.', hibernate: true };
    await allOf(
      nodeClaims.map(async ({ metadata }) => {
        await this.bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, ...order });
        // A wake must not finish on a cache that does not show this drain yet.
        const claim = await this.hosting.api.get(this.hosting.nodeClaims.kind, metadata);
        if (claim) this.hosting.nodeClaims.observe(claim);
      }),
    );
  }

  private async patchStatus({ metadata }: Cluster, status: object): Promise<undefined> {
    const patch = { metadata: { uid: metadata.uid, resourceVersion: metadata.resourceVersion }, status };
    this.hosting.clusters.observe(await this.hosting.api.patch(Clusters, metadata, patch, 'status'));
  }
}
