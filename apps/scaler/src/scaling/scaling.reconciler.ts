import { Clock } from '@ebbtide/clock';
import { afterSync, ifAbsent, keyOf, watch, type Requeue } from '@ebbtide/controller-kit';
import { applyStatus, Hosting, isUnchanged, Tenants, type Tenant } from '@ebbtide/hosting';
import {
  afterRenting,
  NO_MEMORY,
  planning,
  type ClusterState,
  type Memory,
  type Plan,
} from '@ebbtide/planner';
import { controllerOf } from '@ebbtide/pods';
import {
  ANY_ZONE,
  Bus,
  isHibernating,
  isInService,
  lastSequence,
  refOf,
  type Cluster,
  type NodeClaim,
} from '@ebbtide/sdk';
import { Leadership, Log, newTrace, traced } from '@ebbtide/service';
import { inSlices } from '@ebbtide/time-slices';
import { Injectable } from '@nestjs/common';
import { CachedPods } from '../cached-pods';
import type { PlanResult } from '../findings/findings';
import { temporaryDemand, notDemandPodsOf, withoutResolved, type Attempts } from '../not-demand/attempts';
import { extensionsOf } from '../not-demand/extensions';
import { OperatorKinds } from '../not-demand/operator-kinds';
import { findStuckObjects } from '../not-demand/stuck-objects';
import { offerHash, pendingWorkOf } from '../pending-work/pending-work.reconciler';
import { PlanReportReconciler } from '../plan-report/plan-report.reconciler';
import { ScalerSettings } from '../settings';
import { watchWith, type Watch } from '../watch-with';
import { areWatchesSynced, PAUSE_MS_PER_POD, clusterState, storageOf, WATCHED_KINDS } from './cluster-state';
import { Zones, ZONES_FRESH_MS } from './zones';

/** The retry delay after a plan from stale caches. A watch event usually triggers the next plan sooner. */
const STALE_RETRY_MS = 1_000;

/** How long to wait for a pod's controller to appear in the cache. Two informers are rarely further apart. */
const OWNER_LAG_MS = 500;
const KNOWN_OWNERS = ['ReplicaSet', 'StatefulSet', 'Job'];

/** The pause after a plan is about twice the time that planning takes, so that no one cluster keeps the scaler busy. */
const PAUSE_MS_PER_NODE = 1;

/** The least time between two status writes, so that a busy tenant can't flood the hosting cluster. */
const RECORD_PAUSE_MS = 1_000;

/** The state of one connection to a tenant's API server. Losing it only restarts the planner's timers. */
interface Session {
  memory: Memory;
  operators: OperatorKinds;
  /** Returns an informer whose changes trigger a new plan. */
  watch: Watch;
  attempts: Attempts;
  last?: PlanResult & { retryAt?: number };
  /** The message of the account quota that refused the last request for nodes. */
  overQuota?: string;
  /** Counts the changes in the tenant. */
  changes: number;
  /** The versions that the last plan saw, and whether its `pendingWork` has been written to the Cluster's status. */
  planned?: { changes: number; generation: number | undefined; isRecorded: boolean };
  /** The pause after the last plan, so that a large cluster's changes are planned in batches. */
  pauseMs?: number;
  zones: Zones;
  /** In observe-only mode: the last plan that was logged. */
  logged?: object;
  ownerMissingSince?: number;
  recordedAt?: number;
}

/** Plans each running cluster whenever something in it changes, and sends the plan's commands. */
@Injectable()
export class ScalingReconciler {
  private readonly sessions = new WeakMap<Tenant, Session>();
  /** By cluster id: the pods and objects for which nodes were rented in vain. Without this, each wake would rent again. */
  private readonly failures = new Map<string, Pick<Memory, 'rejections'> & Pick<Session, 'attempts'>>();
  private readonly planHandlers: ((tenant: Tenant) => void)[] = [];

  constructor(
    private readonly settings: ScalerSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly reporter: PlanReportReconciler,
    private readonly bus: Bus,
    private readonly log: Log,
    private readonly clock: Clock,
    leadership: Leadership,
  ) {
    leadership.controller({
      name: 'scale',
      for: watch(hosting.clusters, (cluster, { deleted }) => {
        if (deleted || !isInService(cluster)) this.failures.delete(cluster.spec.id);
        return cluster.spec.id;
      }),
      watches: [
        watch(hosting.nodeClaims, ({ spec }) => spec.cluster.id),
        afterSync(hosting.nodeClaims, () => hosting.clusters.list().map(({ spec }) => spec.id)),
        tenants.inEach<string>(
          (tenant) => (enqueue) => this.startSession(tenant, () => enqueue(tenant.clusterId)),
        ),
      ],
      minIntervalMs: (id) => this.syncedSession(id)?.pauseMs ?? 0,
      reconcile: (id) => this.reconcile(id),
    });
  }

  /** Calls the handler whenever `lastPlan` has a new plan. */
  onPlan(handler: (tenant: Tenant) => void): void {
    this.planHandlers.push(handler);
  }

  /** Undefined unless the cluster's informers are in sync. */
  lastPlan(clusterId: string): (Session['last'] & Pick<Session, 'overQuota'>) | undefined {
    const { last, overQuota } = this.syncedSession(clusterId) ?? {};
    return last && { ...last, overQuota };
  }

  /** Since when the cluster has been idle. Undefined if that is unknown: any change that is not yet planned may be demand. */
  demand({ spec, metadata }: Cluster): { idleSince?: number } | undefined {
    const session = this.syncedSession(spec.id);
    if (!session?.planned) return undefined;
    const { planned, changes, memory } = session;
    if (memory.noDemandSince === undefined) return {};
    const upToDate = planned.changes === changes && planned.generation === metadata.generation;
    return upToDate && planned.isRecorded ? { idleSince: memory.noDemandSince } : undefined;
  }

  private startSession(tenant: Tenant, enqueue: () => void): void {
    // A cluster with no session is never planned.
    if (!this.hosting.manages(tenant.cluster) && !this.hosting.observeOnly) return;
    const replan = (): void => {
      session.changes++;
      enqueue();
    };
    const { rejections = NO_MEMORY.rejections, attempts = new Map() } =
      this.failures.get(tenant.clusterId) ?? {};
    const session: Session = {
      memory: { ...NO_MEMORY, rejections },
      attempts,
      watch: watchWith(tenant, replan),
      changes: 0,
      operators: new OperatorKinds(tenant, replan),
      zones: new Zones(this.bus, this.clock),
    };
    this.sessions.set(tenant, session);
    for (const kind of WATCHED_KINDS) session.watch(kind);
  }

  private syncedSession(clusterId: string): Session | undefined {
    const tenant = this.tenants.get(clusterId);
    return tenant && this.isSynced(tenant) ? this.sessions.get(tenant) : undefined;
  }

  private isSynced(tenant: Tenant): boolean {
    return this.hosting.nodeClaims.current && areWatchesSynced(tenant);
  }

  private async reconcile(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    const tenant = this.tenants.get(id);
    const session = tenant && this.sessions.get(tenant);
    // An informer that is out of sync triggers a reconcile as soon as it syncs.
    if (!cluster || !session || !isInService(cluster) || !this.isSynced(tenant)) return;
    // The pods of a hibernating cluster are not demand, and the HibernationReconciler releases its nodes.
    if (isHibernating(cluster)) return void (session.planned = undefined);
    const planned = { changes: session.changes, generation: cluster.metadata.generation, isRecorded: false };
    const unreconciled = session.operators.unreconciled(cluster.spec.scaling?.operatorKinds ?? []);
    if (!unreconciled || !session.operators.synced) return { at: this.clock.now() + STALE_RETRY_MS };
    const zones = await session.zones.of(cluster, {
      pods: tenant.watch(CachedPods).list(),
      ...storageOf(tenant),
    });
    const nodeClaims = this.hosting.nodeClaimsOf(id);
    const seen = clusterState(this.settings, cluster, nodeClaims, tenant);
    const notDemand = notDemandPodsOf(seen);
    const extensions = extensionsOf(session.watch, seen, notDemand.length > 0);
    const stuckObjects = findStuckObjects(seen, extensions, notDemand);
    const attempts = withoutResolved(session.attempts, stuckObjects, seen.pods);
    const temporary = temporaryDemand(stuckObjects, notDemand, attempts, this.clock.now());
    const served = temporary.served.map(({ object }) => object);
    const state = { ...seen, unreconciled: [...unreconciled, ...served], zones };
    session.ownerMissingSince = awaitsOwner(state)
      ? (session.ownerMissingSince ?? this.clock.now())
      : undefined;
    const waitUntil = (session.ownerMissingSince ?? 0) + OWNER_LAG_MS;
    if (this.clock.now() < waitUntil) return { at: waitUntil };

    const plan = await inSlices(planning(state, this.clock.now(), session.memory));
    const attempt = session.memory.attempt;
    const last = { state, plan, stuckObjects, temporary };
    Object.assign(session, { memory: plan.memory, last, planned, pauseMs: pauseAfter(state, plan) });
    this.rememberFailures(id, session, last);
    for (const handler of this.planHandlers) handler(tenant);
    if (this.hosting.observeOnly) return this.observe(cluster, plan, session);
    this.reporter.report(tenant, plan, session.overQuota);
    try {
      const [retryAt, recordAt] = await Promise.all([
        traced(newTrace(), () => this.rent(cluster, nodeClaims, plan, session)),
        this.recordPendingWork(cluster, last, session),
        this.release(nodeClaims, plan),
      ]);
      // If its NodeClaim was not created, a consolidation does not count as attempted.
      if (retryAt)
        Object.assign(session, { memory: { ...session.memory, attempt }, last: { ...last, retryAt } });
      const at = Math.min(
        retryAt ?? Infinity,
        plan.requeueAt ?? Infinity,
        temporary.requeueAt,
        recordAt ?? Infinity,
        zones && plan.unplaced.length > 0 ? this.clock.now() + ZONES_FRESH_MS : Infinity,
      );
      return at === Infinity ? undefined : { at };
    } catch (error) {
      session.memory = { ...session.memory, attempt };
      throw error;
    }
  }

  private rememberFailures(id: string, session: Session, { plan, temporary }: PlanResult): void {
    const { attempts } = temporary;
    session.attempts = attempts;
    const rejections = new Map([...plan.memory.rejections].filter(([, { failed }]) => failed.size > 0));
    if (rejections.size + attempts.size > 0) this.failures.set(id, { rejections, attempts });
    else this.failures.delete(id);
  }

  /** Writes `status.pendingWork`. Returns when to retry, if the status was written too recently. */
  private async recordPendingWork(
    cluster: Cluster,
    outcome: PlanResult,
    session: Session,
  ): Promise<number | undefined> {
    const { planned, recordedAt = 0 } = session;
    const pendingWork = pendingWorkOf(outcome, offerHash(this.settings, cluster));
    if (!isUnchanged({ pendingWork: cluster.status.pendingWork }, { pendingWork })) {
      if (this.clock.now() < recordedAt + RECORD_PAUSE_MS) return recordedAt + RECORD_PAUSE_MS;
      session.recordedAt = this.clock.now();
      await applyStatus(this.hosting, cluster, 'scaler-pending-work', { pendingWork }).catch(ifAbsent);
    }
    if (planned) planned.isRecorded = true;
    return undefined;
  }

  private observe(cluster: Cluster, plan: Plan, session: Session): Requeue {
    const { rent, successor, release, requeueAt } = plan;
    const would = {
      rent: (successor ? [successor] : rent).map(({ shape }) => shape),
      release: release.map(({ node }) => node),
    };
    if (!isUnchanged(session.logged, would))
      this.log.info(
        { cluster: keyOf(cluster.metadata), ...would },
        'A plan was made, and is not carried out because EBBTIDE_JOIN is empty',
      );
    session.logged = would;
    return requeueAt ? { at: requeueAt } : undefined;
  }

  /** Asks node-market for the plan's nodes. Returns when to retry, if the NodeClaims were not created. */
  private async rent(
    cluster: Cluster,
    nodeClaims: NodeClaim[],
    plan: Plan,
    session: Session,
  ): Promise<number | undefined> {
    const { rent, successor } = plan;
    const wanted = successor ? [successor] : rent;
    if (wanted.length === 0) return (session.overQuota = undefined);
    const [first = '', ...others] = rent.flatMap(({ pods }) => pods);
    const purpose = first.startsWith('(')
      ? 'the spare capacity'
      : `pod ${first}${others.length > 0 ? ` and ${others.length} more` : ''}`;
    const reason = successor?.reason ?? `No node had room for ${purpose}.`;
    const reply = await this.bus.send('ebb.v1.node-market.provision', {
      cluster: refOf(cluster),
      after: lastSequence(nodeClaims),
      shapes: wanted.map(({ shape }) => shape),
      zones: wanted.some(({ zone }) => zone) ? wanted.map(({ zone }) => zone ?? ANY_ZONE) : undefined,
      reason,
      replaces: successor?.replaces,
    });
    session.overQuota = reply.message;
    if (reply.outcome !== 'claimed')
      return reply.retryAt ? Date.parse(reply.retryAt) : this.clock.now() + STALE_RETRY_MS;
    this.log.info({ cluster: cluster.spec.id, claims: reply.claims, reason }, 'Nodes were asked for');
    session.memory = afterRenting(plan, reply.claims, this.clock.now());
    return undefined;
  }

  private async release(nodeClaims: NodeClaim[], { release }: Plan): Promise<void> {
    const orders = new Map(release.map(({ node, ...order }) => [node, order]));
    await Promise.all(
      nodeClaims.map(async ({ metadata }) => {
        const order = orders.get(metadata.name);
        if (order) await this.bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, ...order });
      }),
    );
  }
}

function pauseAfter({ pods, nodes }: ClusterState, { order }: Plan): number {
  // Expected pods, which are only in `order`, take as long to plan as real ones.
  return Math.max(Math.max(pods.length, order.length) * PAUSE_MS_PER_POD, nodes.length * PAUSE_MS_PER_NODE);
}

/**
 * Whether a pending pod's controller is missing from the cache. The plan needs it, to know how many more pods it will
 * create and whether it is annotated `ebbtide.dev/not-demand`.
 */
function awaitsOwner({ pods, workloads = [] }: ClusterState): boolean {
  const known = new Set(workloads.map(({ metadata }) => metadata?.uid));
  return pods.some((pod) => {
    const owner = pod.spec?.nodeName || pod.metadata?.deletionTimestamp ? undefined : controllerOf(pod);
    return owner !== undefined && KNOWN_OWNERS.includes(owner.kind) && !known.has(owner.uid);
  });
}
