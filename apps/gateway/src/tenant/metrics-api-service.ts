import { isConflict, type KubeClient } from '@ebbtide/controller-kit';

/** No such host exists: the egress proxy hands the stream to the gateway's own server. */
export const METRICS_API = {
  group: 'metrics.k8s.io',
  version: 'v1beta1',
  host: 'metrics.ebbtide.invalid',
} as const;

const service = { namespace: 'kube-system', name: 'ebbtide-metrics' };

export const METRICS_SERVICE = {
  apiVersion: 'v1',
  kind: 'Service',
  metadata: service,
  spec: { type: 'ExternalName', externalName: METRICS_API.host },
};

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
