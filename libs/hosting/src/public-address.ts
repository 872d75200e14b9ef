import { Services, type KubeClient } from '@ebbtide/controller-kit';
import { GROUP } from '@ebbtide/sdk';
import type { Service } from 'kubernetes-types/core/v1';

/** On one of the chart's Services: the host at which it is reached, if that is not its load balancer's address. */
const PUBLIC_HOST = `${GROUP}/public-host`;

/** Where the first port of a Service is reached from outside the hosting cluster. It throws while there is no such address. */
export function publicAddressOf({ metadata, spec, status }: Service): { host: string; port: number } {
  const hosts = status?.loadBalancer?.ingress?.map(({ hostname, ip }) => hostname ?? ip) ?? [];
  // Nodes connect directly to each other only over IPv4.
  const host = metadata?.annotations?.[PUBLIC_HOST] ?? hosts.find((each) => each && !each.includes(':'));
  const port = spec?.ports?.[0]?.[spec.type === 'NodePort' ? 'nodePort' : 'port'];
  if (host && port) return { host, port };
  throw new Error(
    `The Service ${metadata?.name ?? ''} has no public IPv4 address or host name. Its Events may say why.`,
  );
}

export async function readService(
  api: KubeClient,
  where: { namespace: string; name: string },
): Promise<Service> {
  const service = await api.get(Services, where);
  if (!service) throw new Error(`The Service ${where.name} does not exist.`);
  return service;
}
