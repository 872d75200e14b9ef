import type { DesiredRoute } from './desired-route';

/**
 * Reports each path or default backend that an older Ingress also has for the same host. The gateway prefers the older
 * one. Give them oldest first.
 */
export function addConflicts(routes: readonly DesiredRoute[]): void {
  const owners = new Map<string, DesiredRoute>();
  for (const route of routes)
    for (const [key, what] of claimsOf(route)) {
      const owner = owners.get(key) ?? route;
      owners.set(key, owner);
      const { namespace, name } = owner.spec.ingress;
      if (owner !== route)
        route.problems.push({
          reason: 'Conflict',
          message: `The older Ingress ${namespace}/${name} also has ${what}, and gets its requests.`,
        });
    }
}

/** A description of each part of a host that a Route asks for, by a key that is equal for equivalent parts. */
function claimsOf({ spec }: DesiredRoute): Map<string, string> {
  const claims = new Map<string, string>();
  for (const { host, path, exact } of spec.rules) {
    if (!host) continue;
    if (path)
      claims.set(
        `${host} ${exact ? `=${path}` : path.replace(/\/+$/, '')}`,
        `the path ${path.slice(0, 100)} on ${host}`,
      );
    if (spec.defaultService !== undefined) claims.set(host, `a default backend for ${host}`);
  }
  return claims;
}
