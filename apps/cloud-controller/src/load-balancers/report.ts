import { isIP } from 'node:net';
import { GROUP, type LoadBalancerSpec } from '@ebbtide/sdk';
import type { LoadBalancerIngress, Service } from 'kubernetes-types/core/v1';
import type { Offer, Refusal } from './wanted';

export const CONDITION = `${GROUP}/LoadBalancer`;

/** What a Service's status is to say. */
export interface Report {
  ingress?: LoadBalancerIngress[];
  condition: { status: 'True' | 'False'; reason: string; message: string };
}

/** A change that is refused leaves the load balancer with the ports that it has. */
export function reportOf(
  service: Service,
  spec: LoadBalancerSpec | undefined,
  refusal: Refusal | undefined,
  { lbHost = '', lbSharedAddress }: Offer,
): Report {
  const host = spec?.hostname ?? lbHost;
  const ways = (spec?.ports ?? []).map(({ port, shares, gatewayPort }) => ({
    port,
    shares,
    outer: gatewayPort ?? lbSharedAddress?.port ?? 0,
  }));
  const left = service.spec?.ports?.filter(
    ({ port, protocol = 'TCP' }) => protocol !== 'TCP' || !ways.some((way) => way.port === port),
  );
  const sentences = [
    ...ways.map(
      ({ port, shares, outer }) =>
        `Port ${port} is at ${host}:${outer}${shares ? `, for ${shares.toUpperCase()}` : ''}.`,
    ),
    ...(left ?? [])
      .slice(0, 10)
      .map(({ port, protocol = 'TCP' }) => `Port ${port}/${protocol} is not served.`),
  ];
  const ports = [...new Set(ways.map(({ outer }) => outer))].map((port) => ({ port, protocol: 'TCP' }));
  // Without `Proxy`, nodes would take all that pods send to this address, which is the gateway's, for the Service.
  const address = isIP(host) ? { ip: host, ipMode: 'Proxy' } : { hostname: host };
  return {
    ingress: spec && host ? [{ ...address, ports }] : undefined,
    condition: refusal
      ? { status: 'False', ...refusal }
      : { status: 'True', reason: 'EnsuredLoadBalancer', message: sentences.join(' ') },
  };
}
