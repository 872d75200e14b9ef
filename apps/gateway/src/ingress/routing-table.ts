import { byIngressAge, restrictsAccess, wildcardOf, type RouteSpec } from '@ebbtide/sdk';
import { canonicalPath, hasPrefix } from './request-target';

/** Where a request goes. The service is an index into the Route's. */
export interface Match {
  route: RouteSpec;
  service: number | undefined;
}

/** With no path, it matches every request. */
type Entry = Match & { path?: string; exact?: boolean; start?: string };

/** The rules of one cluster's Ingresses, merged as Kubernetes specifies. It is built again after each change. */
export class RoutingTable {
  private readonly routes: RouteSpec[];
  private readonly hosts: Set<string | undefined>;
  private readonly entries = new Map<string, Entry[]>();

  constructor(routes: readonly RouteSpec[]) {
    this.routes = routes.toSorted(byIngressAge);
    this.hosts = new Set(routes.flatMap(({ rules }) => rules.map(({ host }) => host)));
  }

  /** Routes a request to a host of the tenant's own. A rule for the precise host takes precedence over a wildcard. */
  forOwnHost(host: string, path: string): Match | undefined {
    const key = this.hosts.has(host) ? host : wildcardOf(host);
    if (!this.hosts.has(key)) return undefined;
    return this.find(key, path, () => {
      const naming = this.routes.filter(({ rules }) => rules.some((rule) => rule.host === key));
      const own = [...pathsOf(naming, key), ...pathsOf(naming, undefined), ...defaultsOf(naming)];
      // A host that has no paths or default backend of its own gets the Ingresses that name no host.
      const hostless = this.routes.filter(({ rules }) => rules.every((rule) => !rule.host));
      return own.length > 0 ? own : [...pathsOf(hostless, undefined), ...defaultsOf(hostless)];
    });
  }

  /**
   * A generated host stands for its Ingress's rules that have no host or, without those, for its first host. The
   * namespace's other Ingresses for that host apply too, so that a path which one of them restricts stays restricted.
   */
  forGeneratedHost(hostname: string, path: string): Match | undefined {
    return this.find(hostname, path, () => {
      const own = this.routes.find((route) => route.hostname === hostname);
      if (!own) return [];
      const withPaths = own.rules.filter((rule) => rule.path);
      const host = withPaths.some((rule) => !rule.host) ? undefined : (withPaths[0] ?? own.rules[0])?.host;
      const siblings = this.routes.filter(
        (route) => route !== own && route.ingress.namespace === own.ingress.namespace,
      );
      // Ingresses without a host have an address each, and are separate applications.
      const merged = host ? siblings : siblings.filter((route) => restrictsServiceOf(own, route));
      const entries = [...pathsOf([own, ...merged], host), ...defaultsOf([own])];
      return own.closed ? [{ route: own, service: undefined }] : entries;
    });
  }

  private find(key: string, path: string, build: () => Entry[]): Match | undefined {
    const entries = this.entries.get(key) ?? build();
    this.entries.set(key, entries);
    return entries.find((entry) => matches(entry, path));
  }
}

function matches({ path, exact, start }: Entry, requested: string): boolean {
  if (start !== undefined && requested.toLowerCase().startsWith(start)) return true;
  return path === undefined || (exact ? requested === path : hasPrefix(requested, path));
}

/** The text with which every path starts that ingress-nginx would match, as a prefix or as a regular expression. */
function startOf(path: string): string {
  return canonicalPath(path.replace(/(.[*?{]|\.\+|[$(+[\\|]).*/s, '')).toLowerCase();
}

/** The longest path first, and `Exact` before `Prefix`. Equal rules stay in the order of their Routes. */
function pathsOf(routes: readonly RouteSpec[], host: string | undefined): Entry[] {
  const lengthOf = ({ path = '' }: Entry): number => path.replace(/\/$/, '').length;
  return routes
    .flatMap((route) =>
      route.rules.flatMap(({ host: own, path, exact, loose, service }) =>
        path && own === host
          ? { route, service, path: canonicalPath(path), exact, start: loose ? startOf(path) : undefined }
          : [],
      ),
    )
    .sort((a, b) => lengthOf(b) - lengthOf(a) || Number(b.exact ?? false) - Number(a.exact ?? false));
}

function defaultsOf(routes: readonly RouteSpec[]): Entry[] {
  return routes.flatMap((route) =>
    route.defaultService === undefined ? [] : { route, service: route.defaultService },
  );
}

function restrictsServiceOf(own: RouteSpec, other: RouteSpec): boolean {
  const namesOf = ({ services }: RouteSpec): (string | undefined)[] =>
    services.map(({ name }) => name.split(':')[0]);
  return restrictsAccess(other) && namesOf(other).some((name) => namesOf(own).includes(name));
}
