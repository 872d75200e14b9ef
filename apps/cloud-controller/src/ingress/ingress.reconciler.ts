import type { Certificate } from '@ebbtide/acme';
import { Clock } from '@ebbtide/clock';
import {
  Informer,
  IngressClasses,
  Ingresses,
  keyOf,
  Secrets,
  watch,
  type Requeue,
} from '@ebbtide/controller-kit';
import {
  Hosting,
  requestFor,
  Tenants,
  type ClusterController,
  type ClusterRequest,
  type EventContent,
  type Tenant,
} from '@ebbtide/hosting';
import { createdAt, nameOf } from '@ebbtide/pods';
import { httpsUrlOf, INGRESS_LIMITS, isDeleting, refOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { Secret } from 'kubernetes-types/core/v1';
import type { Ingress } from 'kubernetes-types/networking/v1';
import { eventOfDomain } from '../domains/domain-events';
import { IngressKeys } from '../domains/ingress-keys';
import { StoredDomains } from '../domains/stored-domains';
import { CloudSettings } from '../settings';
import { writeAll } from '../writes';
import { classOf, isOurs, NO_CLASS } from './classes';
import { addConflicts } from './conflicts';
import { addHosts, hostsOf } from './desired-domains';
import { desiredRouteOf, type Problem } from './desired-route';
import type { Report } from './ingress-reporter';
import { StoredRoutes } from './stored-routes';
import { TenantIngresses } from './tenant-ingresses';

/** The pause after a reconcile, against pod churn. With a few Ingresses there is none. */
const PAUSE_MS_PER_ROUTE = 5;
const MAX_PROBLEMS = 5;

const NOT_OFFERED = {
  reason: 'NotOffered',
  message: 'This installation serves no Ingresses, because its operator has set no domain for them.',
};
const TOO_MANY = {
  reason: 'QuotaExceeded',
  message: `It is not served. A cluster can have at most ${INGRESS_LIMITS.ingressesPerCluster} Ingresses of this class.`,
};

/** Writes a Route for each Ingress of our class, and a Domain for each of their hosts. The gateway serves those. */
@Injectable()
export class IngressReconciler {
  private readonly watched = new WeakMap<Tenant, TenantIngresses>();
  /** What is to be reported about each Ingress, by its uid. */
  private readonly reports = new WeakMap<Tenant, Map<string | undefined, Report>>();
  private readonly reporting: ClusterController;

  constructor(
    private readonly settings: CloudSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly routes: StoredRoutes,
    private readonly domains: StoredDomains,
    private readonly keys: IngressKeys,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'ingresses',
      for: tenants.inEach<ClusterRequest>(
        (tenant) => (enqueue) => this.watch(tenant, () => enqueue(requestFor(tenant.cluster))),
      ),
      watches: [
        watch(routes.informer, ({ spec }) => requestFor(spec.cluster)),
        watch(domains.informer, ({ spec }) => requestFor(spec.cluster)),
        watch(
          hosting.clusters,
          (cluster, { deleted }) => (deleted || isDeleting(cluster)) && requestFor(refOf(cluster)),
        ),
      ],
      minIntervalMs: (id) => routes.of(id).length * PAUSE_MS_PER_ROUTE,
      reconcile: (id) => this.reconcile(id),
    });
    // The tenant's webhooks can delay or refuse these writes, and that must not delay a change of backends.
    this.reporting = hosting.controller({ name: 'ingress-reports', reconcile: (id) => this.report(id) });
  }

  private watch(tenant: Tenant, changed: () => void): void {
    const selection = { fieldSelector: 'type=kubernetes.io/tls' };
    const watchSecrets = (): Informer<Secret> =>
      new Informer(tenant.api, Secrets, this.log, this.clock, selection);
    this.watched.set(tenant, new TenantIngresses(tenant, changed, watchSecrets));
  }

  private async reconcile(id: string): Promise<undefined> {
    const [stored] = [...this.routes.of(id), ...this.domains.of(id)];
    const cluster = stored
      ? await this.hosting.confirmCluster(stored.spec.cluster)
      : this.hosting.cluster(id);
    if (!cluster || isDeleting(cluster)) {
      await this.routes.replaceAll(id, []);
      return void (await this.domains.removeAll(id));
    }
    // A cluster that sleeps or is off keeps its Routes and its hosts.
    const tenant = this.tenants.get(id);
    const watched = tenant && this.watched.get(tenant);
    if (!watched?.isSynced) return;
    const all = watched.tenant.watch(Ingresses).list();
    const classes = watched.tenant.watch(IngressClasses);
    const ours = all.filter((each) => isOurs(each, classes)).sort(byAge);
    const served = this.settings.ingressDomain ? ours.slice(0, INGRESS_LIMITS.ingressesPerCluster) : [];
    const reports = await this.publish(cluster, watched, served);
    const unserved = (ingress: Ingress, problem: Problem): unknown =>
      reports.set(ingress.metadata?.uid, { address: undefined, events: [{ ...problem, type: 'Warning' }] });
    for (const ingress of ours.slice(served.length))
      unserved(ingress, this.settings.ingressDomain ? TOO_MANY : NOT_OFFERED);
    // Another controller may be serving the Ingresses that have no class.
    if (classes.list().length <= 1)
      for (const ingress of all) if (!classOf(ingress)) unserved(ingress, NO_CLASS);
    for (const { metadata } of all)
      if (!reports.has(metadata?.uid)) reports.set(metadata?.uid, { address: undefined, events: [] });
    this.reports.set(watched.tenant, reports);
    if (all.length > 0) this.reporting.enqueue(requestFor(refOf(cluster)));
  }

  private async publish(
    cluster: Cluster,
    watched: TenantIngresses,
    ingresses: Ingress[],
  ): Promise<Map<string | undefined, Report>> {
    const { id } = cluster.spec;
    const { ingressDomain = '' } = this.settings;
    const secrets = ingresses.some(({ spec }) => spec?.tls?.some(({ secretName }) => secretName))
      ? watched.tlsSecrets()
      : undefined;
    const areSecretsKnown = secrets?.current ?? true;
    const services = watched.services(this.hosting.nodeClaimsOf(id));
    const hosts = new Map<string, Certificate | undefined>();
    const inputs = {
      ingressDomain,
      now: this.clock.now(),
      tlsSecret: (namespace: string, name: string) => secrets?.get(keyOf({ namespace, name })),
    };
    const desired = await Promise.all(
      ingresses.map(async (ingress) => {
        const route = desiredRouteOf(ingress, services);
        const ofHosts = addHosts(ingress, hosts, inputs);
        if (areSecretsKnown) route.problems.push(...ofHosts);
        return {
          ...route,
          ingress,
          hostname: `${await this.keys.hostLabel(id, route.spec.ingress)}.${ingressDomain}`,
        };
      }),
    );
    addConflicts(desired);
    for (const { problems } of desired) problems.splice(MAX_PROBLEMS);
    await this.routes.replaceAll(
      id,
      desired.map(({ spec, hostname, problems }) => ({
        ...spec,
        cluster: refOf(cluster),
        hostname,
        problems: problems.length > 0 ? problems.map(({ message }) => message) : undefined,
      })),
    );
    const chosen = new Set(
      ingresses.filter((each) => createdAt(each) >= createdAt(cluster)).flatMap(hostsOf),
    );
    if (areSecretsKnown) await this.domains.replaceAll(cluster, hosts, chosen);

    const domains = new Map(this.domains.of(id).map((domain) => [domain.spec.host, domain]));
    return new Map(
      desired.map(({ ingress, hostname, problems, spec }) => {
        const url = httpsUrlOf(hostname, this.settings);
        const events: EventContent[] = [
          ...(spec.closed ? [] : [{ reason: 'Published', message: `It is served at ${url}.` }]),
          ...problems.map((problem) => ({ ...problem, type: 'Warning' as const })),
          ...hostsOf(ingress).flatMap(
            (host) => eventOfDomain(domains.get(host), hostname, this.settings) ?? [],
          ),
        ];
        const isPending = hostsOf(ingress).some(
          (host) => !areSecretsKnown || domains.get(host)?.status.phase === 'Pending',
        );
        return [ingress.metadata?.uid, { address: { hostname, url }, events, isPending }];
      }),
    );
  }

  private async report(id: string): Promise<Requeue> {
    const tenant = this.tenants.get(id);
    const [watched, reports] = tenant ? [this.watched.get(tenant), this.reports.get(tenant)] : [];
    if (!watched || !reports) return;
    const dueTimes = await writeAll(watched.tenant.watch(Ingresses).list(), async (ingress) => {
      const report = reports.get(ingress.metadata?.uid);
      return report && !report.isPending
        ? watched.reporter.report(ingress, report, this.clock.now())
        : Infinity;
    });
    const at = dueTimes.reduce((a, b) => Math.min(a, b), Infinity);
    return at === Infinity ? undefined : { at };
  }
}

function byAge(a: Ingress, b: Ingress): number {
  return createdAt(a) - createdAt(b) || (nameOf(a) < nameOf(b) ? -1 : 1);
}
