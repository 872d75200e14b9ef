import { ifAbsent, Pods, type Requeue } from '@ebbtide/controller-kit';
import {
  applyStatus,
  conditionOf,
  Hosting,
  Tenants,
  timed,
  type JoinedQueue,
  type Tenant,
} from '@ebbtide/hosting';
import type { Plan } from '@ebbtide/planner';
import type { Explanation } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';

const LIMITED = 'ScalingLimited';
/** A cluster gets at most this many Events a second. */
const EVENTS_AT_ONCE = 20;
const PAUSE_MS = 1_000;

interface Told {
  plan: Plan;
  overQuota: string | undefined;
  /** By pod uid: its last Event's message. */
  messages: Map<string, string>;
  notBefore: number;
}

/** Tells a plan's reasons: as Events on the pods, and as a condition on the Cluster when a limit bites. No decision waits for it. */
@Injectable()
export class Reporter {
  private readonly told = new WeakMap<Tenant, Told>();
  private readonly queue: JoinedQueue;

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {
    this.queue = hosting.queue('reports', (id) => this.tell(id));
  }

  report(tenant: Tenant, plan: Plan, overQuota: string | undefined): void {
    this.told.set(
      tenant,
      Object.assign(this.told.get(tenant) ?? { messages: new Map(), notBefore: 0 }, { plan, overQuota }),
    );
    this.queue.addCluster(tenant.cluster);
  }

  private async tell(clusterId: string): Promise<Requeue> {
    const tenant = this.tenants.get(clusterId);
    const told = tenant && this.told.get(tenant);
    if (!told) return;
    if (Date.now() < told.notBefore) return { at: told.notBefore };
    const { plan } = told;
    const { pods, limits } = plan.explain();
    const current = heldBack(pods, told.overQuota).flatMap((entry) => {
      const uid = entry.cause === 'HasRoom' ? undefined : tenant.watch(Pods).get(entry.pod)?.metadata?.uid;
      return uid ? [{ ...entry, uid, message: `${entry.reason} ${entry.next}`.slice(0, 1_024) }] : [];
    });
    const waiting = new Set(current.map(({ uid }) => uid));
    for (const uid of told.messages.keys()) if (!waiting.has(uid)) told.messages.delete(uid);
    const news = current.filter(({ uid, message }) => told.messages.get(uid) !== message);
    const wrote = await this.markLimit(clusterId, plan, limits).catch(ifAbsent);
    if (wrote || news.length > 0) told.notBefore = Date.now() + PAUSE_MS;
    for (const { pod, uid, cause, message } of news.slice(0, EVENTS_AT_ONCE)) {
      const [namespace, name] = pod.split('/');
      // One that is refused, as in a namespace that is being deleted, is not sent again.
      told.messages.set(uid, message);
      const type = cause === 'Limited' || cause === 'NoNodeHelps' ? 'Warning' : undefined;
      await tenant.tell(
        'scaler',
        { apiVersion: 'v1', kind: 'Pod', namespace, name, uid },
        { reason: cause, message, type },
      );
    }
    return news.length > EVENTS_AT_ONCE ? { at: told.notBefore } : undefined;
  }

  /** Returns whether it wrote. */
  private async markLimit(
    clusterId: string,
    { limited }: Plan,
    limits: Explanation['limits'],
  ): Promise<boolean> {
    const cluster = this.hosting.cluster(clusterId);
    const byNodes = limited?.limit === 'max-nodes';
    const message =
      limited &&
      `${limited.limit} is ${(byNodes ? limits.maxNodes : limits.maxPricePerHour) ?? 'not set'}. Pods left waiting: ${limited.pods.length}, such as ${limited.pods.toSorted().slice(0, 5).join(', ')}.`;
    if (!cluster || message === conditionOf(cluster, LIMITED)?.message) return false;
    const reason = byNodes ? 'MaxNodes' : 'MaxPrice';
    const conditions = message ? [timed(cluster, { type: LIMITED, status: 'True', reason, message })] : [];
    await applyStatus(this.hosting, cluster, 'scaler', { conditions });
    return true;
  }
}

/** The planner knows nothing of accounts, so the pods that it rents for may in truth be waiting for a quota. */
export function heldBack(pods: Explanation['pods'], overQuota: string | undefined): Explanation['pods'] {
  const next = "It waits until another of the account's nodes goes, or the operator raises the quota.";
  return pods.map((pod) =>
    overQuota && pod.cause === 'Renting' ? { pod: pod.pod, cause: 'Limited', reason: overQuota, next } : pod,
  );
}
