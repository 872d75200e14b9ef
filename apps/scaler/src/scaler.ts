import { WorkQueue, type Revisit } from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import { plan, type Plan } from '@ebbtide/planner';
import { Bus, isInService, lastSequence, refOf, type Cluster, type NodeClaim } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { clusterState, WATCHED_KINDS } from './cluster-state';
import { ScalerSettings } from './settings';

/** When to ask again after a plan from a stale view. The change that ends the wait usually comes first. */
const STALE_RETRY_MS = 1_000;

/** Plans each running cluster whenever something in it changes, and sends the plan's commands. */
@Injectable()
export class Scaler implements OnApplicationBootstrap {
  /** Lost with the connection or the process, which only starts the holds anew. */
  private readonly lastPlans = new WeakMap<Tenant, Plan>();

  constructor(
    private readonly settings: ScalerSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly bus: Bus,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const queue = new WorkQueue('scale', this.log, (id) => this.scale(id));
    this.hosting.clusters.onChange(({ spec }) => queue.add(spec.id));
    this.hosting.claims.onChange(({ spec }) => queue.add(spec.cluster.id));
    this.hosting.claims.onCurrent(() =>
      this.hosting.clusters.list().forEach(({ spec }) => queue.add(spec.id)),
    );
    this.tenants.onConnect((tenant) => {
      const replan = (): void => queue.add(tenant.clusterId);
      for (const kind of WATCHED_KINDS) {
        tenant.watch(kind).onChange(replan);
        tenant.watch(kind).onCurrent(replan);
      }
    });
  }

  private async scale(id: string): Promise<Revisit> {
    const cluster = this.hosting.cluster(id);
    const tenant = this.tenants.get(id);
    if (!cluster || !tenant || !isInService(cluster)) return;
    const known = this.hosting.claims.current && WATCHED_KINDS.every((kind) => tenant.watch(kind).current);
    // The view that is not current asks for a plan as soon as it is.
    if (!known) return;

    const claims = this.hosting.claimsOf(id);
    const last = this.lastPlans.get(tenant);
    const next = plan(
      { ...clusterState(this.settings, cluster, claims, tenant), idleSince: last?.idleSince ?? new Map() },
      Date.now(),
    );
    this.lastPlans.set(tenant, next);
    if (next.unplaced.length > 0 && JSON.stringify(next.unplaced) !== JSON.stringify(last?.unplaced)) {
      this.log.info(
        { cluster: id, count: next.unplaced.length, first: next.unplaced.slice(0, 5) },
        'Pods can get no node',
      );
    }
    const [retryAt] = await Promise.all([this.rent(cluster, claims, next), this.release(claims, next)]);
    const at = Math.min(retryAt ?? Infinity, next.revisitAt ?? Infinity);
    return at === Infinity ? undefined : { at };
  }

  /** Returns when to ask again, if the claims were not made. */
  private async rent(
    cluster: Cluster,
    claims: NodeClaim[],
    { rent, successor }: Plan,
  ): Promise<number | undefined> {
    const [first, ...others] = rent.flatMap(({ pods }) => pods);
    // The claims of one command bring another plan, which asks for the rest.
    const wanted = first
      ? {
          shapes: rent.map(({ shape }) => shape),
          reason: `No node had room for pod ${first}${others.length > 0 ? ` and ${others.length} more` : ''}.`,
        }
      : successor && { shapes: [successor.shape], reason: successor.reason, replaces: successor.replaces };
    if (!wanted) return undefined;
    const { outcome, retryAt } = await this.bus.send('ebb.v1.node-market.provision', {
      cluster: refOf(cluster),
      after: lastSequence(claims),
      ...wanted,
    });
    if (outcome === 'claimed') return undefined;
    return retryAt ? Date.parse(retryAt) : Date.now() + STALE_RETRY_MS;
  }

  private async release(claims: NodeClaim[], { release }: Plan): Promise<void> {
    const orders = new Map(release.map(({ node, ...order }) => [node, order]));
    await Promise.all(
      claims.map(async ({ metadata }) => {
        const order = orders.get(metadata.name);
        if (order) await this.bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, ...order });
      }),
    );
  }
}
