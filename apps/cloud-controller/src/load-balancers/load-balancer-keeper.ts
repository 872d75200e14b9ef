import { isDeepStrictEqual } from 'node:util';
import { KeyedMutex } from '@ebbtide/concurrency';
import {
  EndpointSlices,
  ifAbsent,
  keyOf,
  Pods,
  Services,
  type Informer,
  type Requeue,
} from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import {
  isDeleting,
  LABELS,
  loadBalancerName,
  LoadBalancers,
  type ClusterRef,
  type LoadBalancer,
  type LoadBalancerSpec,
} from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Service } from 'kubernetes-types/core/v1';
import { LRUCache } from 'lru-cache';
import { serviceOf, slicesOf } from '../endpoints';
import { CloudSettings, COMPONENT } from '../settings';
import { allocate, keepPorts, lacksPort } from './allocation';
import { CONDITION, reportOf, type Report } from './report';
import { withTrustedEndpoints } from './trusted-endpoints';
import { isOurs, wantedBy, type Refusal } from './wanted';

/** Neither pods that come and go all the time, nor a controller that fights over a status, can make us write more often. */
const WRITE_GAP_MS = 100;
const REPORT_GAP_MS = 1_000;

/** Keeps a LoadBalancer in the hosting cluster, which the gateway serves, for each Service of that type. */
@Injectable()
export class LoadBalancerKeeper implements OnLeading {
  private readonly stored: Informer<LoadBalancer>;
  private readonly allocations = new KeyedMutex();
  /** By cluster, so that one with many Services opens few connections. */
  private readonly turns = new KeyedMutex();
  private readonly justReported = new LRUCache<string, true>({ max: 10_000, ttl: REPORT_GAP_MS });
  private readonly justWritten = new LRUCache<string, true>({ max: 10_000, ttl: WRITE_GAP_MS });
  /** Those that wait for another's port or place in the quota. */
  private readonly waiting = new Map<string, ClusterRef>();

  constructor(
    private readonly settings: CloudSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly log: Log,
  ) {
    this.stored = hosting.watch(LoadBalancers, { namespace: hosting.namespace });
  }

  onLeading(): void {
    const queue = this.hosting.queue('load-balancers', (key) =>
      this.turns.run(key.split('/')[0] ?? '', () => this.reconcile(key).catch(ifAbsent)),
    );
    const addStored = ({ spec }: LoadBalancer): void =>
      queue.add(`${spec.cluster.id}/${keyOf(spec.service)}`, spec.cluster);
    const storedOf = this.stored.index(({ spec }) => spec.cluster.id);
    this.stored.onChange((stored, { deleted, previous }) => {
      addStored(stored);
      const portsOf = (each?: LoadBalancer): string =>
        String(each?.spec.ports.map(({ gatewayPort }) => gatewayPort));
      if (deleted || (previous && portsOf(previous) !== portsOf(stored)))
        for (const [key, cluster] of this.waiting) queue.add(key, cluster);
    });
    this.hosting.clusters.onChange((cluster, { deleted }) => {
      if (deleted || isDeleting(cluster)) storedOf(cluster.spec.id).forEach(addStored);
    });
    this.tenants.onConnect((tenant) => {
      const [services, slices] = [tenant.watch(Services), tenant.watch(EndpointSlices)];
      const add = (key: string): void => queue.add(`${tenant.clusterId}/${key}`, tenant.cluster);
      const addAll = (): void => {
        storedOf(tenant.clusterId).forEach(addStored);
        for (const { metadata } of services.list().filter(isOurs)) add(keyOf(metadata));
      };
      services.onChange(
        (service, { previous }) =>
          (isOurs(service) || isOurs(previous)) && add(keyOf((service as Service).metadata)),
      );
      slices.onChange((slice) => isOurs(services.get(serviceOf(slice))) && add(serviceOf(slice)));
      // A slice can be ahead of the watch of pods.
      const oursIn = services.index((service) =>
        isOurs(service) ? (service.metadata?.namespace ?? []) : [],
      );
      const pods = tenant.watch(Pods);
      pods.onChange(({ metadata, spec }, { previous }) => {
        if (spec?.nodeName !== previous?.spec?.nodeName)
          for (const service of oursIn(metadata?.namespace ?? '')) add(keyOf(service.metadata));
      });
      for (const informer of [services, slices, pods]) informer.onCurrent(addAll);
    });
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
    // A cluster that sleeps or is off keeps its addresses.
    const tenant = this.tenants.get(clusterId);
    if (!tenant?.watch(Services).current) return;
    const service = tenant.watch(Services).get(`${namespace}/${name}`);
    if (!isOurs(service)) return this.remove(stored).then(() => this.report(tenant, service, undefined));
    const slices = slicesOf(tenant, `${namespace}/${name}`);
    const pods = tenant.watch(Pods);
    if (!slices || !pods.current) return;
    if (this.justWritten.has(key)) return { at: Date.now() + WRITE_GAP_MS };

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
    const trusted = withTrustedEndpoints(
      slices,
      (pod) => pods.get(keyOf(pod)),
      this.hosting.claimsOf(clusterId),
    );
    const wanted = wantedBy(service, trusted, ref.name, this.settings);
    if ('reason' in wanted) {
      // A mistake costs no address. Nothing is served meanwhile, since it may be in who is to be served.
      const idle =
        stored &&
        (await write({
          ...stored.spec,
          ports: stored.spec.ports.map((each) => ({ ...each, backends: [] })),
        }));
      return this.report(tenant, service, reportOf(service, idle, wanted, this.settings));
    }
    const ports = keepPorts(wanted.ports, stored?.spec.ports ?? [], this.settings);
    const asked = {
      cluster: tenant.cluster,
      account: cluster.spec.account,
      service: { namespace, name },
      ...wanted,
      ports,
    };
    const result =
      stored && !ports.some(lacksPort)
        ? await write(asked)
        : await this.allocate(ref.name, asked, !stored, write);
    if (!('reason' in result))
      return this.report(tenant, service, reportOf(service, result, undefined, this.settings));
    this.waiting.set(key, tenant.cluster);
    const kept = stored && (await write({ ...asked, ports: ports.filter((each) => !lacksPort(each)) }));
    return this.report(tenant, service, reportOf(service, kept, result, this.settings));
  }

  /** One at a time, and against what the API server itself holds, so that no port is given out twice. */
  private async allocate(
    name: string,
    asked: LoadBalancerSpec,
    isNew: boolean,
    write: (spec: LoadBalancerSpec) => Promise<LoadBalancerSpec>,
  ): Promise<LoadBalancerSpec | Refusal> {
    const among = (all: LoadBalancer[]): LoadBalancerSpec | Refusal =>
      allocate(
        asked,
        isNew,
        all.filter(({ metadata }) => metadata.name !== name).map(({ spec }) => spec),
        this.settings,
      );
    return this.allocations.run('', async () => {
      const likely = among(this.stored.list());
      if ('reason' in likely) return likely;
      const result = among(
        (await this.hosting.api.list(LoadBalancers, { namespace: this.hosting.namespace })).items,
      );
      if ('reason' in result) throw new Error('Other load balancers were written meanwhile.');
      return write(result);
    });
  }

  private async remove(stored: LoadBalancer | undefined): Promise<undefined> {
    if (!stored) return;
    await this.hosting.api.delete(LoadBalancers, stored.metadata);
    this.log.info(
      { cluster: stored.spec.cluster.id, name: stored.metadata.name },
      'A load balancer was given back',
    );
  }

  /** With no report, it takes back what an earlier one said. */
  private async report(
    tenant: Tenant,
    service: Service | undefined,
    report: Report | undefined,
  ): Promise<Requeue> {
    const { conditions = [], loadBalancer } = service?.status ?? {};
    const present = conditions.find(({ type }) => type === CONDITION);
    if (!service || (!report && !present)) return;
    const isTold = present?.message === report?.condition.message;
    if (isTold && isDeepStrictEqual(loadBalancer?.ingress, report?.ingress)) return;
    const { namespace, name, uid = '', resourceVersion } = service.metadata ?? {};
    if (this.justReported.has(uid)) return { at: Date.now() + REPORT_GAP_MS };
    this.justReported.set(uid, true);
    const own = report
      ? [{ type: CONDITION, ...report.condition, lastTransitionTime: new Date().toISOString() }]
      : [];
    const status = {
      loadBalancer: { ingress: report?.ingress ?? null },
      conditions: [...conditions.filter((each) => each !== present), ...own],
    };
    tenant
      .watch(Services)
      .observe(
        await tenant.api.patch(
          Services,
          { namespace, name },
          { metadata: { resourceVersion }, status },
          'status',
        ),
      );
    if (!report || isTold) return;
    const { reason, message } = report.condition;
    const type = report.condition.status === 'False' ? 'Warning' : undefined;
    await tenant.tell(
      COMPONENT,
      { apiVersion: 'v1', kind: 'Service', namespace, name, uid },
      { reason, message, type },
    );
  }
}
