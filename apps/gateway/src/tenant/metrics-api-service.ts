import { isConflict, type KubeClient } from '@ebbtide/controller-kit';

import { headlessService } from './fixed-endpoints';

/** Nothing has this address: the egress proxy hands the stream to the gateway's own server. */
export const METRICS_API = {
  group: 'metrics.k8s.io',
  version: 'v1beta1',
  host: '10.127.255.54',
} as const;

const service = { namespace: 'kube-system', name: 'ebbtide-metrics' };

export const METRICS_SERVICE = headlessService(service, METRICS_API.host, [
  { name: 'https', port: 443, protocol: 'TCP' },
]);

/** One that is there stays as it is, so that a tenant can run a metrics-server of its own. */
export async function offerMetricsApi(api: KubeClient): Promise<void> {
  const { group, version } = METRICS_API;
  const kind = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService', plural: 'apiservices' };
  const metadata = { name: `${version}.${group}` };
  if (await api.get(kind, metadata)) return;
  const spec = {
    group,
    version,
    service,
    insecureSkipTLSVerify: true,
    groupPriorityMinimum: 100,
    versionPriority: 100,
  };
  const object = { metadata, spec };
  await api.create(kind, object).catch((error: unknown) => {
    if (!isConflict(error)) throw error;
  });
}
