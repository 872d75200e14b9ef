import { isIP } from 'node:net';
import { GROUP, type LoadBalancerSpec } from '@ebbtide/sdk';
import type { LoadBalancerIngress, Service } from 'kubernetes-types/core/v1';
import type { LoadBalancerSettings, Refusal } from './desired-spec';

export const CONDITION = `${GROUP}/LoadBalancer`;

/** What a Service's status is to say. */
export interface ServiceStatus {
  ingress?: LoadBalancerIngress[];
  condition: { status: 'True' | 'False'; reason: string; message: string };
}

/** A change that is refused leaves the load balancer with the ports that it has. */
export function statusOf(
  service: Service,
  spec: LoadBalancerSpec | undefined,
  refusal: Refusal | undefined,
  { lbHost = '', lbSharedAddress }: LoadBalancerSettings,
): ServiceStatus {
  const host = spec?.hostname ?? lbHost;
  const served = (spec?.ports ?? []).map(({ port, shares, gatewayPort }) => ({
    port,
    shares,
    outer: gatewayPort ?? lbSharedAddress?.port ?? 0,
  }));
  const unserved = service.spec?.ports?.filter(
    ({ port, protocol = 'TCP' }) => protocol !== 'TCP' || !served.some((each) => each.port === port),
  );
  const sentences = [
    ...served.map(
      ({ port, shares, outer }) =>
        `Port ${port} is at ${host}:${outer}${shares ? `, for ${shares.toUpperCase()}` : ''}.`,
    ),
    ...(unserved ?? [])
      .slice(0, 10)
      .map(({ port, protocol = 'TCP' }) => `Port ${port}/${protocol} is not served.`),
  ];
  const ports = [...new Set(served.map(({ outer }) => outer))].map((port) => ({ port, protocol: 'TCP' }));
  // Without `Proxy`, nodes would take all that pods send to this address, which is the gateway's, for the Service.
  const address = isIP(host) ? { ip: host, ipMode: 'Proxy' } : { hostname: host };
  return {
    ingress: spec && host ? [{ ...address, ports }] : undefined,
    condition: refusal
      ? { status: 'False', ...refusal }
      : { status: 'True', reason: 'EnsuredLoadBalancer', message: sentences.join(' ') },
  };
}
