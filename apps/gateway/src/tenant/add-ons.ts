import { NETWORK, type KubeObject } from '@ebbtide/sdk';

const RBAC = 'rbac.authorization.k8s.io';

type Manifest = (KubeObject & Record<string, unknown>)[];

/** What Ebbtide itself needs in every tenant. */
export function addOns(advertiseAddress: string): Manifest {
  return [
    // The controller manager makes it too, but a pod created before it does would be refused.
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: 'default', name: 'default' } },
    ...apiServerEndpoints(advertiseAddress),
    ...kubeProxyAccess(),
  ];
}

export function binding(name: string, role: string, subject: object): Manifest[number] {
  return {
    apiVersion: `${RBAC}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [subject],
  };
}

/** The `kubernetes` Service leads to the address that each guest serves on its own loopback interface. */
function apiServerEndpoints(ip: string): Manifest {
  const metadata = { namespace: 'default', name: 'kubernetes' };
  const ports = [{ name: 'https', port: NETWORK.apiPort, protocol: 'TCP' }];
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
      metadata: { ...metadata, labels: { 'kubernetes.io/service-name': 'kubernetes' } },
      addressType: 'IPv4',
      endpoints: [{ addresses: [ip], conditions: { ready: true } }],
      ports,
    },
  ];
}

/** kube-proxy uses its node's own certificate, so a guest holds one identity and no more. */
function kubeProxyAccess(): Manifest {
  const name = 'ebbtide:kube-proxy';
  const verbs = ['list', 'watch'];
  const rules = [
    { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs },
    { apiGroups: ['networking.k8s.io'], resources: ['servicecidrs'], verbs },
    { apiGroups: ['events.k8s.io'], resources: ['events'], verbs: ['create', 'patch'] },
  ];
  return [
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name }, rules },
    binding(name, name, { kind: 'Group', apiGroup: RBAC, name: 'system:nodes' }),
  ];
}
