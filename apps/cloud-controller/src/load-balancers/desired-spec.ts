import { isCidr } from '@ebbtide/guarded-http';
import {
  ANNOTATIONS,
  LOAD_BALANCER_LIMITS,
  type LoadBalancerPort,
  type LoadBalancerSpec,
} from '@ebbtide/sdk';
import type { Service, ServicePort } from 'kubernetes-types/core/v1';
import type { EndpointSlice } from 'kubernetes-types/discovery/v1';
import { backendsOf } from '../backends/backends';
import type { CloudSettings } from '../settings';

export type LoadBalancerSettings = Pick<
  CloudSettings,
  'lbHost' | 'lbPorts' | 'lbSharedAddress' | 'lbPerAccount'
>;
export type DesiredSpec = Pick<LoadBalancerSpec, 'hostname' | 'ports' | 'sourceRanges' | 'sticky'>;

export interface Refusal {
  reason: 'NotOffered' | 'Unsupported' | 'QuotaExceeded' | 'NoFreePort';
  message: string;
}

const SOURCE_RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';

/** A Service with a `loadBalancerClass` belongs to another controller. */
export function isOurs(service: Service | undefined): service is Service {
  return service?.spec?.type === 'LoadBalancer' && !service.spec.loadBalancerClass;
}

/** The spec that a Service asks for, before gateway ports are allocated. `label` starts its host name. */
export function desiredSpecOf(
  service: Service,
  slices: EndpointSlice[],
  label: string,
  settings: LoadBalancerSettings,
): DesiredSpec | Refusal {
  const { ports: all = [], loadBalancerSourceRanges, sessionAffinity } = service.spec ?? {};
  const annotations = service.metadata?.annotations ?? {};
  const unsupported = (message: string): Refusal => ({ reason: 'Unsupported', message });
  const mark = annotations[ANNOTATIONS.sharedPort] ?? 'false';
  if (mark !== 'true' && mark !== 'false')
    return unsupported(`The annotation ${ANNOTATIONS.sharedPort} must be "true" or "false".`);
  const shared = mark === 'true' ? settings.lbSharedAddress : undefined;
  if (!(mark === 'true' ? shared : settings.lbPorts))
    return {
      reason: 'NotOffered',
      message: `This installation offers no load balancers ${mark === 'true' ? 'on a shared port' : 'with ports of their own'}.`,
    };

  const tcp = all.filter(({ protocol = 'TCP' }) => protocol === 'TCP');
  if (tcp.length === 0) return unsupported('A load balancer carries only TCP.');
  if (tcp.length > LOAD_BALANCER_LIMITS.ports)
    return unsupported(`A load balancer has at most ${LOAD_BALANCER_LIMITS.ports} ports.`);
  const written = loadBalancerSourceRanges?.length
    ? loadBalancerSourceRanges
    : annotations[SOURCE_RANGES]?.split(',');
  const ranges = (written ?? []).map((range) => range.trim()).filter(Boolean);
  if (ranges.length > LOAD_BALANCER_LIMITS.sourceRanges || !ranges.every(isCidr))
    return unsupported(
      `There can be at most ${LOAD_BALANCER_LIMITS.sourceRanges} source ranges, and each must be a CIDR such as 192.0.2.0/24.`,
    );

  const portWithBackends = (port: ServicePort, shares?: LoadBalancerPort['shares']): LoadBalancerPort => ({
    port: port.port,
    ...(shares && { shares }),
    backends: backendsOf(slices, port),
  });
  const http = tcp.find(speaks('http', 80)) ?? tcp.find((port) => !speaksTls(port));
  const tls = tcp.find(speaksTls);
  return {
    ...(shared && { hostname: `${label}.${shared.host.toLowerCase()}` }),
    ports: shared
      ? [...(http ? [portWithBackends(http, 'http')] : []), ...(tls ? [portWithBackends(tls, 'tls')] : [])]
      : tcp.map((port) => portWithBackends(port)),
    ...(ranges.length > 0 && { sourceRanges: ranges }),
    ...(sessionAffinity === 'ClientIP' && { sticky: true }),
  };
}

function speaks(protocol: string, number: number): (port: ServicePort) => boolean {
  return ({ port, name, appProtocol }) => port === number || [name, appProtocol].includes(protocol);
}

function speaksTls(port: ServicePort): boolean {
  return speaks('https', 443)(port) || speaks('tls', 443)(port);
}
