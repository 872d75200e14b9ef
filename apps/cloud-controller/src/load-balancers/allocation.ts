import { randomInt } from 'node:crypto';
import type { LoadBalancerPort, LoadBalancerSpec } from '@ebbtide/sdk';
import type { LoadBalancerSettings, Refusal } from './desired-spec';

/** The desired ports. Each keeps the gateway port that it already has, if that is still in the configured range. */
export function keepPorts(
  wanted: LoadBalancerPort[],
  held: LoadBalancerPort[],
  { lbPorts }: LoadBalancerSettings,
): LoadBalancerPort[] {
  const { first = 1, last = 0 } = lbPorts ?? {};
  return wanted.map((each) => {
    const { gatewayPort = 0 } = held.find(({ port }) => port === each.port) ?? {};
    return !each.shares && gatewayPort >= first && gatewayPort <= last ? { ...each, gatewayPort } : each;
  });
}

export function lacksPort({ shares, gatewayPort }: LoadBalancerPort): boolean {
  return !shares && !gatewayPort;
}

/** Allocates a gateway port to each port that has none. `others` are all other load balancers. */
export function allocate(
  spec: LoadBalancerSpec,
  isNew: boolean,
  others: LoadBalancerSpec[],
  { lbPorts, lbPerAccount }: LoadBalancerSettings,
): LoadBalancerSpec | Refusal {
  if (isNew && others.filter(({ account }) => account === spec.account).length >= lbPerAccount)
    return {
      reason: 'QuotaExceeded',
      message: `The account has reached its limit of ${lbPerAccount} load balancers, across all its clusters.`,
    };
  const { first = 1, last = 0 } = lbPorts ?? {};
  const taken = new Set(
    [spec, ...others].flatMap(({ ports }) => ports.map(({ gatewayPort }) => gatewayPort)),
  );
  const free = Array.from({ length: last - first + 1 }, (_, index) => first + index).filter(
    (port) => !taken.has(port),
  );
  if (spec.ports.filter(lacksPort).length > free.length)
    return { reason: 'NoFreePort', message: "All the gateway's ports for load balancers are in use." };
  // Prefer the Service's own port number. Otherwise pick at random, so that a released port is seldom reused at once.
  const take = (own: number): number | undefined =>
    free.splice(free.includes(own) ? free.indexOf(own) : randomInt(free.length), 1)[0];
  return {
    ...spec,
    ports: spec.ports.map((each) => (lacksPort(each) ? { ...each, gatewayPort: take(each.port) } : each)),
  };
}
