import {
  ClusterRoleBindings,
  ClusterRoles,
  Endpoints,
  EndpointSlices,
  ServiceAccounts,
  type KubeClient,
} from '@ebbtide/controller-kit';
import { NETWORK, type Grant } from '@ebbtide/sdk';

const MANAGER = 'ebbtide';
const RBAC = 'rbac.authorization.k8s.io';
const CLUSTER_ROLE_OF = { view: 'view', edit: 'edit', admin: 'cluster-admin' } as const;

/** What every tenant needs before it is Ready. Safe to repeat. */
export async function bootstrapTenant(
  api: KubeClient,
  grants: Grant[],
  advertiseAddress: string,
): Promise<void> {
  await Promise.all([
    // The controller manager makes it too, but a pod created before it does would be refused.
    api.apply(ServiceAccounts, { metadata: { namespace: 'default', name: 'default' } }, MANAGER),
    publishApiServer(api, advertiseAddress),
    allowKubeProxy(api),
    ...grants.map((grant) => applyGrant(api, grant)),
  ]);
}

/** It lives in a namespace that can't be deleted. */
export function serviceAccountOf(grant: Grant): { namespace: string; name: string } {
  return { namespace: 'kube-system', name: `ebbtide-grant-${grant.name}` };
}

export async function applyGrant(api: KubeClient, grant: Grant): Promise<void> {
  const account = serviceAccountOf(grant);
  await api.apply(ServiceAccounts, { metadata: account }, MANAGER);
  await bind(api, `ebbtide:grant:${grant.name}`, CLUSTER_ROLE_OF[grant.role], {
    kind: 'ServiceAccount',
    ...account,
  });
}

/** The `kubernetes` Service leads to the address that each guest serves on its own loopback interface. */
async function publishApiServer(api: KubeClient, ip: string): Promise<void> {
  const metadata = { namespace: 'default', name: 'kubernetes' };
  const ports = [{ name: 'https', port: NETWORK.apiPort, protocol: 'TCP' }];
  const endpoints = {
    metadata: { ...metadata, labels: { 'endpointslice.kubernetes.io/skip-mirror': 'true' } },
    subsets: [{ addresses: [{ ip }], ports }],
  };
  const slice = {
    metadata: { ...metadata, labels: { 'kubernetes.io/service-name': 'kubernetes' } },
    addressType: 'IPv4',
    endpoints: [{ addresses: [ip], conditions: { ready: true } }],
    ports,
  };
  await Promise.all([api.apply(Endpoints, endpoints, MANAGER), api.apply(EndpointSlices, slice, MANAGER)]);
}

/** kube-proxy uses its node's own certificate, so a guest holds one identity and no more. */
async function allowKubeProxy(api: KubeClient): Promise<void> {
  const name = 'ebbtide:kube-proxy';
  const verbs = ['list', 'watch'];
  const rules = [
    { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs },
    { apiGroups: ['networking.k8s.io'], resources: ['servicecidrs'], verbs },
    { apiGroups: ['events.k8s.io'], resources: ['events'], verbs: ['create', 'patch'] },
  ];
  await api.apply(ClusterRoles, { metadata: { name }, rules }, MANAGER);
  await bind(api, name, name, { kind: 'Group', apiGroup: RBAC, name: 'system:nodes' });
}

async function bind(api: KubeClient, name: string, role: string, subject: object): Promise<void> {
  const binding = {
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [subject],
  };
  await api.apply(ClusterRoleBindings, binding, MANAGER);
}
