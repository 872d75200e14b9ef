import { isDeepStrictEqual } from 'node:util';
import { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import {
  afterSync,
  EndpointSlices,
  ifAbsent,
  keyOf,
  Pods,
  Services,
  watch,
  type Informer,
  type Requeue,
  type Source,
} from '@ebbtide/controller-kit';
import { Hosting, requestFor, Tenants, type ClusterRequest, type Tenant } from '@ebbtide/hosting';
import {
  isDeleting,
  LABELS,
  loadBalancerName,
  LoadBalancers,
  type LoadBalancer,
  type LoadBalancerSpec,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Service } from 'kubernetes-types/core/v1';
import { LRUCache } from 'lru-cache';
import { withTrustedEndpoints } from '../backends/trusted-endpoints';
import { serviceOf, slicesOf } from '../endpoints';
import { CloudSettings, COMPONENT } from '../settings';
import { patchIfUnchanged } from '../writes';
import { allocate, keepPorts, lacksPort } from './allocation';
import { desiredSpecOf, isOurs, type Refusal } from './desired-spec';
import { CONDITION, statusOf, type ServiceStatus } from './service-status';

/** Rate limits on our writes, against pod churn and against another controller that overwrites a Service's status. */
const WRITE_GAP_MS = 100;
const REPORT_GAP_MS = 1_000;

/** For each Service of type LoadBalancer, writes a LoadBalancer resource that the gateway serves. */
@Injectable()
export class LoadBalancerReconciler {
  private readonly stored: Informer<LoadBalancer>;
  private readonly allocations = new KeyedMutex();
  readonly storedOf: (clusterId: string) => LoadBalancer[];
  private readonly justReported = new LRUCache<string, true>({ max: 10_000, ttl: REPORT_GAP_MS });
  private readonly justWritten = new LRUCache<string, true>({ max: 10_000, ttl: WRITE_GAP_MS });
  /** The Services that wait for another load balancer to free a port or a place in the account's quota. */
  private readonly waiting = new Map<string, ClusterRequest>();

  constructor(
    private readonly settings: CloudSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    this.stored = hosting.watch(LoadBalancers, { namespace: hosting.namespace });
    this.storedOf = this.stored.index(({ spec }) => spec.cluster.id);
    hosting.controller({
      name: 'load-balancers',
      for: tenants.inEach((tenant) => this.sourcesIn(tenant)),
      watches: [
        watch(this.stored, (stored, { deleted, previous }) => {
          const mayFreePorts = deleted || (previous && portsOf(previous) !== portsOf(stored));
          return [requestOf(stored), ...(mayFreePorts ? this.waiting.values() : [])];
        }),
        watch(
          hosting.clusters,
          (cluster, { deleted }) =>
            (deleted || isDeleting(cluster)) && this.storedOf(cluster.spec.id).map(requestOf),
        ),
      ],
      reconcile: (key) => this.reconcile(key).catch(ifAbsent),
      // A cluster with many Services then opens few connections.
      serializeBy: (key) => key.split('/')[0] ?? '',
    });
  }

  private sourcesIn(tenant: Tenant): Source<ClusterRequest>[] {
    const services = tenant.watch(Services);
    const slices = tenant.watch(EndpointSlices);
    const pods = tenant.watch(Pods);
    const oursIn = services.index((service) => (isOurs(service) ? (service.metadata?.namespace ?? []) : []));
    const request = ({ metadata }: Service): ClusterRequest => requestFor(tenant.cluster, keyOf(metadata));
    const all = (): ClusterRequest[] => [
      ...this.storedOf(tenant.clusterId).map(requestOf),
      ...services.list().filter(isOurs).map(request),
    ];
    return [
      watch(services, (service, { previous }) => [service, previous].some(isOurs) && request(service)),
      watch(
        slices,
        (slice) => isOurs(services.get(serviceOf(slice))) && requestFor(tenant.cluster, serviceOf(slice)),
      ),
      // An EndpointSlice can name a pod before the pod informer shows it on its node.
      watch(
        pods,
        ({ metadata, spec }, { previous }) =>
          spec?.nodeName !== previous?.spec?.nodeName && oursIn(metadata?.namespace ?? '').map(request),
      ),
      ...[services, slices, pods].map((informer) => afterSync(informer, all)),
    ];
  }

  private async reconcile(key: string): Promise<Requeue> {
    const [clusterId = '', namespace = '', name = ''] = key.split('/');
    const ref = { namespace: this.hosting.namespace, name: loadBalancerName(clusterId, namespace, name) };
    const stored = this.stored.get(keyOf(ref));
    this.waiting.delete(key);
    const cluster = stored
      ? await this.hosting.confirmCluster(stored.spec.cluster)
      : this.hosting.cluster(clusterId);
    if (!cluster || isDeleting(cluster)) return this.remove(stored);
    // A sleeping or stopped cluster keeps its load balancers' addresses.
    const tenant = this.tenants.get(clusterId);
    if (!tenant?.watch(Services).current) return;
    const service = tenant.watch(Services).get(`${namespace}/${name}`);
    if (!isOurs(service))
      return this.remove(stored).then(() => this.updateStatus(tenant, service, undefined));
    const slices = slicesOf(tenant, `${namespace}/${name}`);
    const pods = tenant.watch(Pods);
    if (!slices || !pods.current) return;
    if (this.justWritten.has(key)) return { at: this.clock.now() + WRITE_GAP_MS };

    const write = async (spec: LoadBalancerSpec): Promise<LoadBalancerSpec> => {
      if (isDeepStrictEqual(spec, stored?.spec)) return spec;
      this.justWritten.set(key, true);
      const metadata = { ...ref, labels: { [LABELS.clusterId]: clusterId } };
      const { api } = this.hosting;
      this.stored.observe(
        await (stored
          ? api.replace(LoadBalancers, { ...stored, spec })
          : api.create(LoadBalancers, { metadata, spec })),
      );
      return spec;
    };
    const nodeClaims = this.hosting.nodeClaimsOf(clusterId);
    const trusted = withTrustedEndpoints(slices, (pod) => pods.get(keyOf(pod)), nodeClaims);
    const wanted = desiredSpecOf(service, trusted, ref.name, this.settings);
    if ('reason' in wanted) {
      // An invalid Service keeps its ports. It loses its backends, since the error may be in its source ranges.
      const ports = stored?.spec.ports.map((each) => ({ ...each, backends: [] })) ?? [];
      const idle = stored && (await write({ ...stored.spec, ports }));
      return this.updateStatus(tenant, service, statusOf(service, idle, wanted, this.settings));
    }
    const ports = keepPorts(wanted.ports, stored?.spec.ports ?? [], this.settings);
    const desired = {
      cluster: tenant.cluster,
      account: cluster.spec.account,
      service: { namespace, name },
      ...wanted,
      ports,
    };
    const result =
      stored && !ports.some(lacksPort)
        ? await write(desired)
        : await this.allocate(ref.name, desired, !stored, write);
    if (!('reason' in result))
      return this.updateStatus(tenant, service, statusOf(service, result, undefined, this.settings));
    this.waiting.set(key, { key, cluster: tenant.cluster });
    const kept = stored && (await write({ ...desired, ports: ports.filter((each) => !lacksPort(each)) }));
    return this.updateStatus(tenant, service, statusOf(service, kept, result, this.settings));
  }

  /** Allocates one at a time, against a fresh list from the API server, so that no port is allocated twice. */
  private async allocate(
    name: string,
    desired: LoadBalancerSpec,
    isNew: boolean,
    write: (spec: LoadBalancerSpec) => Promise<LoadBalancerSpec>,
  ): Promise<LoadBalancerSpec | Refusal> {
    const among = (all: LoadBalancer[]): LoadBalancerSpec | Refusal => {
      const others = all.filter(({ metadata }) => metadata.name !== name).map(({ spec }) => spec);
      return allocate(desired, isNew, others, this.settings);
    };
    return this.allocations.run('', async () => {
      const likely = among(this.stored.list());
      if ('reason' in likely) return likely;
      const { items } = await this.hosting.api.list(LoadBalancers, { namespace: this.hosting.namespace });
      const result = among(items);
      if ('reason' in result)
        throw new Error('Another load balancer took the last free port or the last place in the quota.');
      return write(result);
    });
  }

  private async remove(stored: LoadBalancer | undefined): Promise<undefined> {
    if (!stored) return;
    const { metadata, spec } = stored;
    await this.hosting.api.delete(LoadBalancers, metadata);
    this.log.info({ cluster: spec.cluster.id, name: metadata.name }, 'A load balancer was released');
  }

  /** Writes the Service's status. With no `desiredStatus`, it removes the address and condition written earlier. */
  private async updateStatus(
    tenant: Tenant,
    service: Service | undefined,
    desiredStatus: ServiceStatus | undefined,
  ): Promise<Requeue> {
    const { conditions = [], loadBalancer } = service?.status ?? {};
    const present = conditions.find(({ type }) => type === CONDITION);
    if (!service || (!desiredStatus && !present)) return;
    const isRecorded = present?.message === desiredStatus?.condition.message;
    if (isRecorded && isDeepStrictEqual(loadBalancer?.ingress, desiredStatus?.ingress)) return;
    const { namespace, name, uid = '' } = service.metadata ?? {};
    if (this.justReported.has(uid)) return { at: this.clock.now() + REPORT_GAP_MS };
    this.justReported.set(uid, true);
    const own = desiredStatus
      ? [{ type: CONDITION, ...desiredStatus.condition, lastTransitionTime: this.clock.timestamp() }]
      : [];
    const status = {
      loadBalancer: { ingress: desiredStatus?.ingress ?? null },
      conditions: [...conditions.filter((each) => each !== present), ...own],
    };
    await patchIfUnchanged(tenant, Services, service, { status });
    if (!desiredStatus || isRecorded) return;
    const { reason, message } = desiredStatus.condition;
    const type = desiredStatus.condition.status === 'False' ? 'Warning' : undefined;
    const about = { apiVersion: 'v1', kind: 'Service', namespace, name, uid };
    await tenant.recordEvent(COMPONENT, about, { reason, message, type });
  }
}

function requestOf({ spec }: LoadBalancer): ClusterRequest {
  return requestFor(spec.cluster, keyOf(spec.service));
}

function portsOf({ spec }: LoadBalancer): string {
  return String(spec.ports.map(({ gatewayPort }) => gatewayPort));
}
