import { Events, ifAbsent, Pods, WorkQueue, type Revisit } from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import type { Plan } from '@ebbtide/planner';
import { Clusters, type Condition, type Explanation } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';

const LIMITED = 'ScalingLimited';
/** A cluster gets at most this many Events a second. */
const EVENTS_AT_ONCE = 20;
const PAUSE_MS = 1_000;

interface Told {
  plan: Plan;
  /** By pod uid: its last Event's message. */
  messages: Map<string, string>;
  notBefore: number;
}

/** Tells a plan's reasons: as Events on the pods, and as a condition on the Cluster when a limit bites. No decision waits for it. */
@Injectable()
export class Reporter {
  private readonly told = new WeakMap<Tenant, Told>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    log: Log,
  ) {
    this.queue = new WorkQueue('reports', log, (id) => this.tell(id));
  }

  report(tenant: Tenant, plan: Plan): void {
    this.told.set(
      tenant,
      Object.assign(this.told.get(tenant) ?? { messages: new Map(), notBefore: 0 }, { plan }),
    );
    this.queue.add(tenant.clusterId);
  }

  private async tell(clusterId: string): Promise<Revisit> {
    const tenant = this.tenants.get(clusterId);
    const told = tenant && this.told.get(tenant);
    if (!told) return;
    if (Date.now() < told.notBefore) return { at: told.notBefore };
    const { plan } = told;
    const { pods, limits } = plan.explain();
    const current = pods.flatMap((entry) => {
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
      const now = new Date().toISOString();
      // One that is refused, as in a namespace that is being deleted, is not sent again.
      told.messages.set(uid, message);
      await tenant.api.create(Events, {
        metadata: { namespace, generateName: 'scaler-' },
        involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid },
        source: { component: 'scaler' },
        type: cause === 'Limited' || cause === 'NoNodeHelps' ? 'Warning' : 'Normal',
        reason: cause,
        message,
        count: 1,
        firstTimestamp: now,
        lastTimestamp: now,
      });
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
    const present = cluster?.status.conditions?.find(({ type }) => type === LIMITED);
    const byNodes = limited?.limit === 'max-nodes';
    const message =
      limited &&
      `${limited.limit} is ${byNodes ? limits.maxNodes : limits.maxPricePerHour}. Pods left waiting: ${limited.pods.length}, such as ${limited.pods.toSorted().slice(0, 5).join(', ')}.`;
    if (!cluster || message === present?.message) return false;
    const lastTransitionTime = present?.lastTransitionTime ?? new Date().toISOString();
    const conditions: Condition[] = message
      ? [
          {
            type: LIMITED,
            status: 'True',
            reason: byNodes ? 'MaxNodes' : 'MaxPrice',
            message,
            lastTransitionTime,
          },
        ]
      : [];
    const { namespace, name, uid } = cluster.metadata;
    this.hosting.clusters.observe(
      await this.hosting.api.apply(
        Clusters,
        { metadata: { namespace, name, uid }, status: { conditions } },
        'scaler',
        'status',
      ),
    );
    return true;
  }
}
