import type { KubeObject } from '@ebbtide/sdk';

export type Manifest = (KubeObject & Record<string, unknown>)[];

type Named = { namespace: string; name: string };
type Port = { name: string; port: number; protocol: string };

/**
 * Points a Service without a selector at one address. Older API servers read the Endpoints instead of the
 * EndpointSlice.
 */
export function fixedEndpoints(metadata: Named, ip: string, ports: Port[]): Manifest {
  return [
    {
      apiVersion: 'v1',
      kind: 'Endpoints',
      metadata: { ...metadata, labels: { 'endpointslice.kubernetes.io/skip-mirror': 'true' } },
      subsets: [{ addresses: [{ ip }], ports }],
    },
    {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { ...metadata, labels: { 'kubernetes.io/service-name': metadata.name } },
      addressType: 'IPv4',
      endpoints: [{ addresses: [ip], conditions: { ready: true } }],
      ports,
    },
  ];
}

export function headlessService(metadata: Named, ip: string, ports: Port[]): Manifest {
  return [
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { clusterIP: 'None', ports } },
    ...fixedEndpoints(metadata, ip, ports),
  ];
}
