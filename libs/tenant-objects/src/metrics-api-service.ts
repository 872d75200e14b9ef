import { NETWORK } from '@ebbtide/sdk';
import { headlessService } from './fixed-endpoints';

/** The egress proxy passes a connection to this host to the gateway's metrics API. */
export const METRICS_API = {
  group: 'metrics.k8s.io',
  version: 'v1beta1',
  host: NETWORK.metricsAddress,
} as const;

const service = { namespace: 'kube-system', name: 'ebbtide-metrics' };

export const METRICS_SERVICE = headlessService(service, METRICS_API.host, [
  { name: 'https', port: 443, protocol: 'TCP' },
]);

export const METRICS_API_SERVICE = {
  metadata: { name: `${METRICS_API.version}.${METRICS_API.group}` },
  spec: {
    group: METRICS_API.group,
    version: METRICS_API.version,
    service,
    // This connection runs inside the mutual TLS connection to the egress proxy, which has authenticated the gateway.
    insecureSkipTLSVerify: true,
    groupPriorityMinimum: 100,
    versionPriority: 100,
  },
};
