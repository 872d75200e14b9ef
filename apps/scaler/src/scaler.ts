import { ifAbsent, keyOf, paced, Pods, type Requeue } from '@ebbtide/controller-kit';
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
import { ANY_ZONE, Bus, isInService, lastSequence, refOf, type Cluster, type NodeClaim } from '@ebbtide/sdk';
import { Log, newTrace, traced, type OnLeading } from '@ebbtide/service';
import { inSlices } from '@ebbtide/time-slices';
import { Injectable } from '@nestjs/common';
import { clusterState, storageOf, WATCHED_KINDS } from './cluster-state';
import { ExtensionWatches } from './extension-watches';
import type { Outcome } from './findings';
import { helperDemand, helpersOf, unserved, type Attempts } from './helper-attempts';
import { OperatorKinds } from './operator-kinds';
import { offerOf, pendingWorkOf } from './pending-work';
import { Reporter } from './reporter';
import { ScalerSettings } from './settings';
import { waitersOf } from './waiters';
import { Zones, ZONES_FRESH_MS } from './zones';

/** When to ask again after a plan from a stale view. The change that ends the wait usually comes first. */
const STALE_RETRY_MS = 1_000;

/** How long a pod that we heard of before its controller waits for that. Two watches are rarely further apart. */
const OWNER_LAG_MS = 500;
const KNOWN_OWNERS = ['ReplicaSet', 'StatefulSet', 'Job'];

/** About twice what a plan takes for a pod that waits, so that no cluster keeps the scaler busy. */
const REST_MS_A_POD = 0.05;
const REST_MS_A_NODE = 1;

/** So that a tenant that keeps changing does not make as many writes to the hosting cluster. */
const RECORD_PAUSE_MS = 1_000;

/** What is kept of one connection to a tenant. Losing it only starts the planner's clocks anew. */
interface Session {
  memory: Memory;
  operators: OperatorKinds;
  extensions: ExtensionWatches;
  attempts: Attempts;
  last?: Outcome & { retryAt?: number };
  /** Which of its owner's quotas refused the last nodes that were asked for. */
  overQuota?: string;
  /** Counts the changes in the tenant. */
  changes: number;
  /** What the last plan was made from, and whether the Cluster's status has what that leaves undone. */
  planned?: { changes: number; generation: number | undefined; isRecorded: boolean };
  /** How long to wait after it, so that a large cluster's changes are planned together. */
  restMs?: number;
  zones: Zones;
  /** While only observing: what the log last said of a plan. */
  logged?: object;
  ownerMissingSince?: number;
  recordedAt?: number;
}

/** Plans each running cluster whenever something in it changes, and sends the plan's commands. */
@Injectable()
export class Scaler implements OnLeading {
  private readonly sessions = new WeakMap<Tenant, Session>();
  /** By cluster: what has been rented for in vain. It outlasts a sleep, or each wake would rent for it again. */
  private readonly failures = new Map<string, Pick<Memory, 'doubts'> & Pick<Session, 'attempts'>>();

  constructor(
    private readonly settings: ScalerSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly reporter: Reporter,
    private readonly bus: Bus,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    const queue = this.hosting.leadership.queue(
      'scale',
      paced(
        (id) => this.seen(id)?.restMs ?? 0,
        (id) => this.scale(id),
      ),
    );
    this.hosting.clusters.onChange((cluster, { deleted }) => {
      if (deleted || !isInService(cluster)) this.failures.delete(cluster.spec.id);
      queue.add(cluster.spec.id);
    });
    this.hosting.claims.onChange(({ spec }) => queue.add(spec.cluster.id));
    this.hosting.claims.onCurrent(() =>
      this.hosting.clusters.list().forEach(({ spec }) => queue.add(spec.id)),
    );
    this.tenants.onConnect((tenant) => {
      // A cluster with no session is never planned.
      if (!this.hosting.runs(tenant.cluster) && !this.hosting.observeOnly) return;
      const replan = (): void => {
        session.changes++;
        queue.add(tenant.clusterId);
      };
      const { doubts = NO_MEMORY.doubts, attempts = new Map() } = this.failures.get(tenant.clusterId) ?? {};
      const session: Session = {
        memory: { ...NO_MEMORY, doubts },
        attempts,
        extensions: new ExtensionWatches(tenant, replan),
        changes: 0,
        operators: new OperatorKinds(tenant, replan),
        zones: new Zones(this.bus),
      };
      this.sessions.set(tenant, session);
      for (const kind of WATCHED_KINDS) {
        tenant.watch(kind).onChange(replan);
        tenant.watch(kind).onCurrent(replan);
      }
    });
  }

  /** Undefined unless the cluster can be seen now. */
  lastPlan(clusterId: string): (Session['last'] & Pick<Session, 'overQuota'>) | undefined {
    const { last, overQuota } = this.seen(clusterId) ?? {};
    return last && { ...last, overQuota };
  }

  /** Undefined if that is not known. Any change that no plan has seen yet may be demand. */
  demand({ spec, metadata }: Cluster): { idleSince?: number } | undefined {
    const session = this.seen(spec.id);
    if (!session?.planned) return undefined;
    const { planned, changes, memory } = session;
    if (memory.noDemandSince === undefined) return {};
    const upToDate = planned.changes === changes && planned.generation === metadata.generation;
    return upToDate && planned.isRecorded ? { idleSince: memory.noDemandSince } : undefined;
  }

  private seen(clusterId: string): Session | undefined {
    const tenant = this.tenants.get(clusterId);
    return tenant && this.sees(tenant) ? this.sessions.get(tenant) : undefined;
  }

  private sees(tenant: Tenant): boolean {
    return this.hosting.claims.current && WATCHED_KINDS.every((kind) => tenant.watch(kind).current);
  }

  private async scale(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    const tenant = this.tenants.get(id);
    const session = tenant && this.sessions.get(tenant);
    // A view that is not current asks for a plan as soon as it is.
    if (!cluster || !session || !isInService(cluster) || !this.sees(tenant)) return;
    const planned = { changes: session.changes, generation: cluster.metadata.generation, isRecorded: false };
    const unreconciled = session.operators.unreconciled(cluster.spec.scaling?.operatorKinds ?? []);
    if (!unreconciled || !session.operators.settled) return { at: Date.now() + STALE_RETRY_MS };
    const zones = await session.zones.of(cluster, { pods: tenant.watch(Pods).list(), ...storageOf(tenant) });
    const claims = this.hosting.claimsOf(id);
    const seen = clusterState(this.settings, cluster, claims, tenant);
    const marked = helpersOf(seen);
    const waiters = waitersOf(seen, session.extensions.of(seen, marked.length > 0), marked);
    const helpers = helperDemand(waiters, marked, unserved(session.attempts, waiters, seen.pods), Date.now());
    const needy = [...unreconciled, ...helpers.served.map(({ object }) => object)];
    const state = { ...seen, unreconciled: needy, zones };
    session.ownerMissingSince = awaitsOwner(state) ? (session.ownerMissingSince ?? Date.now()) : undefined;
    const patientUntil = (session.ownerMissingSince ?? 0) + OWNER_LAG_MS;
    if (Date.now() < patientUntil) return { at: patientUntil };

    const plan = await inSlices(planning(state, Date.now(), session.memory));
    const attempt = session.memory.attempt;
    const last = { state, plan, waiters, helpers };
    Object.assign(session, { memory: plan.memory, last, planned, restMs: restAfter(state, plan) });
    this.remember(id, session, last);
    if (this.hosting.observeOnly) return this.observe(cluster, plan, session);
    this.reporter.report(tenant, plan, session.overQuota);
    try {
      const [retryAt, recordAt] = await Promise.all([
        traced(newTrace(), () => this.rent(cluster, claims, plan, session)),
        this.record(cluster, last, session),
        this.release(claims, plan),
      ]);
      // A consolidation whose successor was not claimed has not been tried.
      if (retryAt)
        Object.assign(session, { memory: { ...session.memory, attempt }, last: { ...last, retryAt } });
      const at = Math.min(
        retryAt ?? Infinity,
        plan.revisitAt ?? Infinity,
        helpers.revisitAt,
        recordAt ?? Infinity,
        zones && plan.unplaced.length > 0 ? Date.now() + ZONES_FRESH_MS : Infinity,
      );
      return at === Infinity ? undefined : { at };
    } catch (error) {
      session.memory = { ...session.memory, attempt };
      throw error;
    }
  }

  private remember(id: string, session: Session, { plan, helpers: { attempts } }: Outcome): void {
    session.attempts = attempts;
    const doubts = new Map([...plan.memory.doubts].filter(([, { failed }]) => failed.size > 0));
    if (doubts.size + attempts.size > 0) this.failures.set(id, { doubts, attempts });
    else this.failures.delete(id);
  }

  /** Returns when to try again, if the status was written too recently. */
  private async record(cluster: Cluster, outcome: Outcome, session: Session): Promise<number | undefined> {
    const { planned, recordedAt = 0 } = session;
    const pendingWork = pendingWorkOf(outcome, offerOf(this.settings, cluster));
    if (!isUnchanged({ pendingWork: cluster.status.pendingWork }, { pendingWork })) {
      if (Date.now() < recordedAt + RECORD_PAUSE_MS) return recordedAt + RECORD_PAUSE_MS;
      session.recordedAt = Date.now();
      await applyStatus(this.hosting, cluster, 'scaler-pending-work', { pendingWork }).catch(ifAbsent);
    }
    if (planned) planned.isRecorded = true;
    return undefined;
  }

  private observe(
    cluster: Cluster,
    { rent, successor, release, revisitAt }: Plan,
    session: Session,
  ): Requeue {
    const would = {
      rent: (successor ? [successor] : rent).map(({ shape }) => shape),
      release: release.map(({ node }) => node),
    };
    if (!isUnchanged(session.logged, would))
      this.log.info(
        { cluster: keyOf(cluster.metadata), ...would },
        'A plan was made, and is not carried out',
      );
    session.logged = would;
    return revisitAt ? { at: revisitAt } : undefined;
  }

  /** Returns when to ask again, if the claims were not made. */
  private async rent(
    cluster: Cluster,
    claims: NodeClaim[],
    plan: Plan,
    session: Session,
  ): Promise<number | undefined> {
    const { rent, successor } = plan;
    const wanted = successor ? [successor] : rent;
    if (wanted.length === 0) return (session.overQuota = undefined);
    const [first = '', ...others] = rent.flatMap(({ pods }) => pods);
    const forWhom = first.startsWith('(')
      ? 'the spare capacity'
      : `pod ${first}${others.length > 0 ? ` and ${others.length} more` : ''}`;
    const reason = successor?.reason ?? `No node had room for ${forWhom}.`;
    const reply = await this.bus.send('ebb.v1.node-market.provision', {
      cluster: refOf(cluster),
      after: lastSequence(claims),
      shapes: wanted.map(({ shape }) => shape),
      zones: wanted.some(({ zone }) => zone) ? wanted.map(({ zone }) => zone ?? ANY_ZONE) : undefined,
      reason,
      replaces: successor?.replaces,
    });
    session.overQuota = reply.message;
    if (reply.outcome !== 'claimed')
      return reply.retryAt ? Date.parse(reply.retryAt) : Date.now() + STALE_RETRY_MS;
    this.log.info({ cluster: cluster.spec.id, claims: reply.claims, reason }, 'Nodes were asked for');
    session.memory = afterRenting(plan, reply.claims, Date.now());
    return undefined;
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

function restAfter({ pods, nodes }: ClusterState, { order }: Plan): number {
  // Pods that are only foreseen cost as much as the others.
  return Math.max(Math.max(pods.length, order.length) * REST_MS_A_POD, nodes.length * REST_MS_A_NODE);
}

/** Its controller says how many more are coming, and whether they are demand at all. */
function awaitsOwner({ pods, workloads = [] }: ClusterState): boolean {
  const known = new Set(workloads.map(({ metadata }) => metadata?.uid));
  return pods.some((pod) => {
    const owner = pod.spec?.nodeName || pod.metadata?.deletionTimestamp ? undefined : controllerOf(pod);
    return owner !== undefined && KNOWN_OWNERS.includes(owner.kind) && !known.has(owner.uid);
  });
}
