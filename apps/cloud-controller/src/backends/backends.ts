import { LOAD_BALANCER_LIMITS, type Backend } from '@ebbtide/sdk';
import type { ServicePort } from 'kubernetes-types/core/v1';
import type { EndpointSlice } from 'kubernetes-types/discovery/v1';

/**
 * The ready endpoints or, if there are none, the terminating ones that still serve. The slices come from
 * `withTrustedEndpoints`.
 */
export function backendsOf(slices: EndpointSlice[], { name = '' }: ServicePort): Backend[] {
  const candidates = slices.flatMap(({ ports, endpoints }) => {
    const port = ports?.find((each) => (each.name ?? '') === name)?.port;
    return (port ? (endpoints ?? []) : []).flatMap(({ addresses: [address = ''], conditions = {} }) =>
      port && port >= 1 && port <= 65_535 ? [{ address, port, conditions }] : [],
    );
  });
  const ready = candidates.filter(({ conditions }) => conditions.ready !== false);
  const chosen = ready.length > 0 ? ready : candidates.filter(({ conditions }) => conditions.serving);
  // Sort by the address's last byte first, so that the backends within the limit are spread over the nodes.
  const sortKey = ({ address, port }: Backend): string => `${address.split('.').reverse().join('.')}:${port}`;
  return [...new Map(chosen.map((backend) => [sortKey(backend), backend]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .slice(0, LOAD_BALANCER_LIMITS.backends)
    .map(([, { address, port }]) => ({ address, port }));
}
