import {
  byIngressAge,
  httpsUrlOf,
  type AboutCluster,
  type LoadBalancer,
  type Route,
  type UrlReport,
  type UrlsReply,
} from '@ebbtide/sdk';
import { Handles, truncateToFitReply } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { eventOfDomain } from '../domains/domain-events';
import { StoredDomains } from '../domains/stored-domains';
import { StoredRoutes } from '../ingress/stored-routes';
import { LoadBalancerReconciler } from '../load-balancers/load-balancer.reconciler';
import { CloudSettings } from '../settings';

/** Lists a cluster's addresses from the hosting cluster's resources, so that the cluster need not wake. */
@Controller()
export class UrlsController {
  constructor(
    private readonly settings: CloudSettings,
    private readonly routes: StoredRoutes,
    private readonly domains: StoredDomains,
    private readonly loadBalancers: LoadBalancerReconciler,
  ) {}

  /** If the reply would be too large for a NATS message, each address keeps only its first problem. */
  @Handles('ebb.v1.cloud-controller.urls')
  urls({ cluster: { id } }: AboutCluster): UrlsReply {
    const routes = this.routes.of(id).sort((a, b) => byIngressAge(a.spec, b.spec));
    const urls: UrlReport[] = [
      ...routes.map(({ spec }) => ({
        ...aboutIngress(spec),
        url: httpsUrlOf(spec.hostname, this.settings),
        problems: spec.problems,
      })),
      ...this.ofDomains(id, routes),
      ...this.loadBalancers.storedOf(id).flatMap((each) => this.ofLoadBalancer(each)),
    ];
    if (truncateToFitReply(urls).length === urls.length) return { urls };
    return { urls: urls.map((url) => ({ ...url, problems: url.problems?.slice(0, 1) })) };
  }

  /** Each host is listed once, with the oldest Ingress that has it. */
  private ofDomains(clusterId: string, routes: Route[]): UrlReport[] {
    return this.domains.of(clusterId).flatMap((domain) => {
      const { host } = domain.spec;
      const spec = routes.find((route) => route.spec.rules.some((rule) => rule.host === host))?.spec;
      if (!spec) return [];
      const event = eventOfDomain(domain, spec.hostname, this.settings);
      const found = [
        ...(event?.reason === 'HostRouted' ? [] : [event?.message ?? 'Its DNS is being checked.']),
        ...(spec.closed
          ? ["Its requests are refused, for the reason given with the Ingress's generated address."]
          : []),
      ];
      const problems = found.length > 0 ? found : undefined;
      return { ...aboutIngress(spec), url: httpsUrlOf(host, this.settings), problems };
    });
  }

  private ofLoadBalancer({ spec }: LoadBalancer): UrlReport[] {
    const { lbHost = '', lbSharedAddress } = this.settings;
    const host = spec.hostname ?? (lbHost.includes(':') ? `[${lbHost}]` : lbHost);
    return spec.ports.map(({ port, gatewayPort = lbSharedAddress?.port ?? 0 }) => ({
      kind: 'Service',
      ...spec.service,
      url: `${host}:${gatewayPort}`,
      port,
    }));
  }
}

function aboutIngress({ ingress: { namespace, name } }: Route['spec']): Omit<UrlReport, 'url'> {
  return { kind: 'Ingress', namespace, name };
}
