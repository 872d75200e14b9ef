import { Clock } from '@ebbtide/clock';
import { ifAbsent, type Requeue } from '@ebbtide/controller-kit';
import {
  applyStatus,
  conditionOf,
  Hosting,
  requestFor,
  Tenants,
  withTransitionTime,
  type ClusterController,
  type Tenant,
} from '@ebbtide/hosting';
import type { Plan } from '@ebbtide/planner';
import type { Explanation } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { CachedPods } from '../cached-pods';

const LIMITED = 'ScalingLimited';
/** A cluster gets at most this many Events a second. */
const EVENTS_AT_ONCE = 20;
const PAUSE_MS = 1_000;

interface Reported {
  plan: Plan;
  overQuota: string | undefined;
  /** By pod uid: the message of its last Event. */
  messages: Map<string, string>;
  notBefore: number;
}

/** Reports a plan: as Events on pending pods, and as a Cluster condition when a limit is reached. Scaling never waits for it. */
@Injectable()
export class PlanReportReconciler {
  private readonly reported = new WeakMap<Tenant, Reported>();
  private readonly controller: ClusterController;

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly clock: Clock,
  ) {
    this.controller = hosting.controller({ name: 'reports', reconcile: (id) => this.reconcile(id) });
  }

  report(tenant: Tenant, plan: Plan, overQuota: string | undefined): void {
    const reported = this.reported.get(tenant) ?? { messages: new Map(), notBefore: 0 };
    this.reported.set(tenant, Object.assign(reported, { plan, overQuota }));
    this.controller.enqueue(requestFor(tenant.cluster));
  }

  private async reconcile(clusterId: string): Promise<Requeue> {
    const tenant = this.tenants.get(clusterId);
    const reported = tenant && this.reported.get(tenant);
    if (!reported) return;
    if (this.clock.now() < reported.notBefore) return { at: reported.notBefore };
    const { plan } = reported;
    const { pods, limits } = plan.explain();
    const current = withQuotaReason(pods, reported.overQuota).flatMap((entry) => {
      const uid =
        entry.cause === 'HasRoom' ? undefined : tenant.watch(CachedPods).get(entry.pod)?.metadata?.uid;
      return uid ? [{ ...entry, uid, message: `${entry.reason} ${entry.next}`.slice(0, 1_024) }] : [];
    });
    const waiting = new Set(current.map(({ uid }) => uid));
    for (const uid of reported.messages.keys()) if (!waiting.has(uid)) reported.messages.delete(uid);
    const changed = current.filter(({ uid, message }) => reported.messages.get(uid) !== message);
    const wrote = await this.updateLimitCondition(clusterId, plan, limits).catch(ifAbsent);
    if (wrote || changed.length > 0) reported.notBefore = this.clock.now() + PAUSE_MS;
    for (const { pod, uid, cause, message } of changed.slice(0, EVENTS_AT_ONCE)) {
      const [namespace, name] = pod.split('/');
      // An Event that is rejected, as in a terminating namespace, is not retried.
      reported.messages.set(uid, message);
      const type = cause === 'Limited' || cause === 'NoNodeHelps' ? 'Warning' : undefined;
      const about = { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
      await tenant.recordEvent('scaler', about, { reason: cause, message, type });
    }
    return changed.length > EVENTS_AT_ONCE ? { at: reported.notBefore } : undefined;
  }

  /** Sets or removes the ScalingLimited condition. Returns whether it wrote the status. */
  private async updateLimitCondition(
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
    const conditions = message
      ? [withTransitionTime(cluster, { type: LIMITED, status: 'True', reason, message }, this.clock)]
      : [];
    await applyStatus(this.hosting, cluster, 'scaler', { conditions });
    return true;
  }
}

/** The planner knows nothing of account quotas. If one refused the nodes, this gives that as the pods' reason. */
export function withQuotaReason(
  pods: Explanation['pods'],
  overQuota: string | undefined,
): Explanation['pods'] {
  const next = "It waits until another of the account's nodes is released, or the operator raises the quota.";
  return pods.map((pod) =>
    overQuota && pod.cause === 'Renting' ? { pod: pod.pod, cause: 'Limited', reason: overQuota, next } : pod,
  );
}
