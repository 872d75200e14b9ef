import { isIP } from 'node:net';
import { GROUP, type LoadBalancerSpec } from '@ebbtide/sdk';
import type { LoadBalancerIngress, Service } from 'kubernetes-types/core/v1';
import type { LoadBalancerSettings, Refusal } from './desired-spec';

export const CONDITION = `${GROUP}/LoadBalancer`;

/** The address and the condition to write to a Service's status. */
export interface ServiceStatus {
  ingress?: LoadBalancerIngress[];
  condition: { status: 'True' | 'False'; reason: string; message: string };
}

/** If a change is refused, the status still shows the ports that the load balancer has. */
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
  // Without `ipMode: Proxy`, kube-proxy would send all pod traffic for the gateway's address to this Service.
  const address = isIP(host) ? { ip: host, ipMode: 'Proxy' } : { hostname: host };
  return {
    ingress: spec && host ? [{ ...address, ports }] : undefined,
    condition: refusal
      ? { status: 'False', ...refusal }
      : { status: 'True', reason: 'EnsuredLoadBalancer', message: sentences.join(' ') },
  };
}
