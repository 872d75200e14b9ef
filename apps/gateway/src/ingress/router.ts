import { Hosting } from '@ebbtide/hosting';
import {
  Domains,
  Routes,
  wildcardOf,
  type Backend,
  type Domain,
  type Route,
  type RouteSpec,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Traffic } from '../activity/traffic';
import type { Target } from './request-target';
import { RoutingTable, type Match } from './routing-table';

/** The Routes and Domains that cloud-controller writes. Every replica serves all of them, also for sleeping clusters. */
@Injectable()
export class Router {
  private readonly routesOf: (clusterId: string) => Route[];
  private readonly byHostname: (hostname: string) => Route[];
  private readonly routed: (host: string) => Domain[];
  /** Only the clusters that get requests have a table. */
  private readonly tables = new LRUCache<string, RoutingTable>({
    max: 2_000,
    memoMethod: (clusterId) => new RoutingTable(this.routesOf(clusterId).map(({ spec }) => spec)),
  });

  constructor(hosting: Hosting, traffic: Traffic) {
    const selection = { namespace: hosting.namespace };
    const routes = hosting.watch(Routes, selection);
    this.routesOf = routes.index(({ spec }) => spec.cluster.id);
    this.byHostname = routes.index(({ spec }) => spec.hostname);
    this.routed = hosting
      .watch(Domains, selection)
      .index(({ spec, status }) => (status.phase === 'Routed' ? spec.host : []));
    routes.onChange(({ spec }) => {
      this.tables.delete(spec.cluster.id);
      traffic.notify(spec.cluster.id);
    });
  }

  match({ host, path }: Target): Match | undefined {
    const [generated] = this.byHostname(host);
    if (generated) return this.tables.memo(generated.spec.cluster.id).forGeneratedHost(host, path);
    const [domain] = this.domainsOf(host);
    return domain && this.tables.memo(domain.spec.cluster.id).forOwnHost(host, path);
  }

  /** The Domain that decides where a host is routed, and then that cluster's wildcard Domain if it also covers the host. */
  domainsOf(host: string): Domain[] {
    const domains = [...this.routed(host), ...this.routed(wildcardOf(host))];
    return domains.filter(({ spec }) => spec.cluster.id === domains[0]?.spec.cluster.id);
  }

  /** Whether the Route, as it is now, still has this backend. */
  lists({ hostname }: RouteSpec, { address }: Backend): boolean {
    const services = this.byHostname(hostname)[0]?.spec.services ?? [];
    return services.some(({ backends }) => backends?.some((each) => each.address === address));
  }
}
