import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { capped, KeyedMutex } from '@ebbtide/concurrency';
import { Jobs, pathOf } from '@ebbtide/controller-kit';
import { Hosting, Tenants, AccountCache, type Tenant } from '@ebbtide/hosting';
import { isLive, messageOf, parseLifetime, type Cluster, type NodeClaim } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Job } from 'kubernetes-types/batch/v1';
import type { Pod } from 'kubernetes-types/core/v1';
import { LRUCache } from 'lru-cache';
import { GatewaySettings } from '../settings';
import { activeMsOf, avoiding, endingBefore, usableMsOf } from './node-life';

interface AdmissionRequest {
  uid: string;
  namespace: string;
  dryRun?: boolean;
  object: Pod;
}

/** Larger than any object that an API server stores. */
const MAX_BYTES = 4 * 2 ** 20;

/** A mutating webhook that keeps a pod off the nodes that expire before its, or its Job's, `activeDeadlineSeconds`. */
@Injectable()
export class NodeLifeWebhook {
  private readonly mutex = new KeyedMutex();
  /** The uids of the Jobs that already have an OutlivesNodes Event. */
  private readonly warnedJobs = new LRUCache<string, true>({ max: 10_000 });

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly accounts: AccountCache,
    private readonly log: Log,
  ) {}

  /** Each cluster's reviews run one at a time, so that we hold at most one of its pods and Jobs in memory. */
  readonly answer = (clusterId: string, call: IncomingMessage): Promise<object> =>
    this.mutex.run(clusterId, async () => {
      const { request } = (await json(capped(call, MAX_BYTES, 'The review'))) as {
        request: AdmissionRequest;
      };
      const response = await this.review(clusterId, request);
      return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
    });

  private async review(clusterId: string, request: AdmissionRequest): Promise<object> {
    const { uid, namespace, dryRun, object: pod } = request;
    const allowed = { uid, allowed: true };
    const cluster = this.hosting.cluster(clusterId);
    const tenant = this.tenants.require(clusterId);
    const owner = pod.metadata?.ownerReferences?.find(
      ({ apiVersion, kind }) => apiVersion === Jobs.apiVersion && kind === Jobs.kind,
    );
    const job =
      owner &&
      (await tenant.api.call<Job>('GET', pathOf(Jobs, { namespace, name: owner.name }), {
        maxBytes: MAX_BYTES,
      }));
    const activeMs = activeMsOf(pod, job, this.hosting.clock.now());
    if (!cluster || activeMs === undefined) return allowed;

    const lifetimeMs =
      parseLifetime(cluster.spec.scaling?.nodeLifetime ?? '') ?? this.settings.nodeLifetimeMs;
    const usableMs = usableMsOf(lifetimeMs);
    const outlivesNodes = activeMs > usableMs;
    const message = `Its activeDeadlineSeconds is longer than any node lives: a node's pods are deleted ${Math.floor(usableMs / 1_000)}s after it is rented. Raise the cluster's --node-lifetime if it needs that long.`;
    if (outlivesNodes && job && !dryRun) this.recordEventOnce(tenant, job, message);
    const answer = outlivesNodes && !job ? { ...allowed, warnings: [message] } : allowed;
    const claims = this.hosting.nodeClaimsOf(clusterId).filter(isLive);
    // No node lives long enough for such a pod, so it only prefers the nodes that have half of their lifetime left.
    const short = endingBefore(claims, this.hosting.clock.now() + (outlivesNodes ? usableMs / 2 : activeMs));
    const names = short.map(({ metadata }) => metadata.name);
    const value = avoiding(pod, names, !outlivesNodes && this.canRent(cluster, claims));
    if (!value) return answer;
    const patch = JSON.stringify([{ op: 'add', path: '/spec/affinity', value }]);
    return { ...answer, patchType: 'JSONPatch', patch: Buffer.from(patch).toString('base64') };
  }

  /** Whether the cluster's limits and the account's quotas allow one more node at the price of its most expensive one. */
  private canRent({ spec: { scaling, account } }: Cluster, claims: readonly NodeClaim[]): boolean {
    const highestPrice = Math.max(0, ...claims.map(({ spec }) => spec.shape.pricePerHour));
    const fits = (held: readonly NodeClaim[], nodes = Infinity, price = Infinity): boolean =>
      held.length < nodes &&
      held.reduce((sum, { spec }) => sum + spec.shape.pricePerHour, highestPrice) <= price;
    const quotas = this.accounts.quotasOf(account);
    return (
      fits(claims, scaling?.maxNodes ?? this.settings.scaleMaxNodes, scaling?.maxPricePerHour) &&
      fits(this.accounts.liveClaimsOf(account), quotas.nodes, quotas.pricePerHour)
    );
  }

  private recordEventOnce(
    tenant: Tenant,
    { metadata: { namespace, name, uid = '' } = {} }: Job,
    message: string,
  ): void {
    if (this.warnedJobs.has(uid)) return;
    this.warnedJobs.set(uid, true);
    const about = { apiVersion: Jobs.apiVersion, kind: Jobs.kind, namespace, name, uid };
    tenant
      .recordEvent('gateway', about, { reason: 'OutlivesNodes', message, type: 'Warning' })
      .catch((error: unknown) =>
        this.log.warn(
          { cluster: tenant.clusterId, error: messageOf(error) },
          'An Event could not be written',
        ),
      );
  }
}
