import { Clock } from '@ebbtide/clock';
import { Informer, Jobs, Pods, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, Tenants, type ClusterController, type ClusterRequest, type Tenant } from '@ebbtide/hosting';
import { controllerOf } from '@ebbtide/pods';
import { isDeleting, isHeld, keepsLogs, rentalUid, timeOfStep, type NodeClaim } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { AGENT_SERVICES } from '@ebbtide/tunnel';
import { Injectable } from '@nestjs/common';
import type { Pod } from 'kubernetes-types/core/v1';
import { Tunnels } from '../nodes/tunnels';
import { LogStore } from './log-store';
import { NodeCollector } from './node-collector';

const INTERVAL_MS = 2_000;
/** The least time between two rounds, however often the node's pods change. */
const PAUSE_MS = 100;
/** How long the pods of a released node are still watched, since the watch may lag behind the release. */
const LINGER_MS = 2_000;

interface Collection {
  tenant: Tenant;
  pods: Informer<Pod>;
  collector: NodeCollector;
  endsAt?: number;
}

/**
 * Runs a collector for each node of a cluster that keeps logs, on the leader. It calls the cluster's API server
 * directly and not through the API proxy, so collecting does not count as use of the cluster.
 */
@Injectable()
export class LogCollectionReconciler {
  /** By the node's `rentalUid`. */
  private readonly collections = new Map<string, Collection>();
  private readonly controller: ClusterController;

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly tunnels: Tunnels,
    private readonly store: LogStore,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    const allOf = (clusterId: string): ClusterRequest[] =>
      hosting.nodeClaimsOf(clusterId).filter(isHeld).map(requestOf);
    this.controller = hosting.controller({
      name: 'log-collection',
      for: watch(hosting.nodeClaims, requestOf),
      watches: [
        watch(
          hosting.clusters,
          (cluster, { previous }) =>
            previous && keepsLogs(previous) !== keepsLogs(cluster) && allOf(cluster.spec.id),
        ),
        (enqueue) => tenants.onConnect(({ clusterId }) => enqueue(allOf(clusterId))),
      ],
      minIntervalMs: (uid) => (this.collections.has(uid) ? PAUSE_MS : 0),
      reconcile: (uid) => this.reconcile(uid),
    });
  }

  /** Collects all that a node's containers have printed so far. */
  async flush(uid: string): Promise<void> {
    const collection = this.collectionOf(uid);
    await collection?.pods.synced;
    await collection?.collector.flush();
  }

  private async reconcile(uid: string): Promise<Requeue> {
    const collection = this.collectionOf(uid);
    if (collection?.pods.currentSince === undefined && collection?.endsAt === undefined) return undefined;
    const { collector, endsAt } = collection;
    if (endsAt === undefined) {
      await collector.collect();
      return collector.isIdle ? undefined : { at: this.clock.now() + INTERVAL_MS };
    }
    if (this.clock.now() < endsAt) return { at: endsAt };
    await collector.finish();
    return void this.stop(uid);
  }

  /** Starts or stops the node's collection, as its NodeClaim and its cluster require. */
  private collectionOf(uid: string): Collection | undefined {
    const claim = this.hosting.nodeClaim(uid);
    const cluster = claim && this.hosting.cluster(claim.spec.cluster.id);
    if (!claim || !cluster || !keepsLogs(cluster) || isDeleting(cluster)) return void this.stop(uid);
    const known = this.collections.get(uid);
    if (!isHeld(claim)) {
      if (known) known.endsAt ??= this.clock.now() + LINGER_MS;
      return known;
    }
    const tenant = this.tenants.get(cluster.spec.id);
    if (known && known.tenant === tenant) return known;
    this.stop(uid);
    const hasJoined = timeOfStep(claim.status, 'joined') !== undefined || claim.spec.adopts !== undefined;
    return tenant && hasJoined ? this.start(claim, tenant) : undefined;
  }

  private start(claim: NodeClaim, tenant: Tenant): Collection {
    const node = { name: claim.metadata.name, uid: rentalUid(claim) };
    const collector = new NodeCollector(
      node,
      {
        dial: () => this.tunnels.dialAgent(claim, AGENT_SERVICES.containerLogs),
        cronJobOf: async (namespace, name) => {
          const owner = controllerOf((await tenant.api.get(Jobs, { namespace, name })) ?? {});
          return owner?.kind === 'CronJob' ? owner.name.slice(0, 253) : undefined;
        },
        stored: () => this.store.list(tenant.clusterId),
        store: (writes) => this.store.write(tenant.clusterId, writes),
      },
      this.clock,
    );
    const selection = { fieldSelector: `spec.nodeName=${node.name}` };
    const pods = new Informer(tenant.api, Pods, this.log, this.clock, selection);
    const enqueue = (): void => this.controller.enqueue(requestOf(claim));
    pods.onChange((pod, { deleted }) => (collector.observe(pod, deleted), enqueue()));
    pods.onCurrent(enqueue);
    void tenant.closed.then(() => (pods.stop(), enqueue()));
    const collection = { tenant, pods, collector };
    this.collections.set(node.uid, collection);
    return collection;
  }

  private stop(uid: string): void {
    const collection = this.collections.get(uid);
    this.collections.delete(uid);
    collection?.pods.stop();
    collection?.collector.close();
  }
}

function requestOf(claim: NodeClaim): ClusterRequest {
  return { key: rentalUid(claim), cluster: claim.spec.cluster };
}
