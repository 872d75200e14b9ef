import { GROUP, type ServiceName } from '@ebbtide/sdk';

/** What a service may do in the hosting cluster. The chart's RBAC is generated from this table. */
export interface Permission {
  /** `own` is the operator's namespace, and `home` is each account's namespace. */
  scope: 'cluster' | 'own' | 'home';
  group: string;
  resources: string[];
  verbs: string[];
  names?: string[];
  /** Only the `kubernetes` runtime needs it. */
  forPods?: true;
}

const READ = ['get', 'list', 'watch'];
/** A server-side apply needs both. */
const APPLY = ['create', 'patch'];

const may = (
  scope: Permission['scope'],
  group: string,
  resources: string[],
  verbs: string[],
  names?: string[],
): Permission => ({ scope, group, resources, verbs, names });

const forPods = (...permissions: Permission[]): Permission[] =>
  permissions.map((permission) => ({ ...permission, forPods: true }));

function everyService(name: ServiceName): Permission[] {
  return [
    may('cluster', GROUP, ['clusters', 'nodeclaims'], READ),
    may('own', 'coordination.k8s.io', ['leases'], ['create']),
    may('own', 'coordination.k8s.io', ['leases'], [...READ, 'update'], [`ebbtide-${name}`]),
    may('home', '', ['secrets'], ['get']),
  ];
}

const WRITES_CLUSTER_STATUS = may('cluster', GROUP, ['clusters/status'], ['patch']);
const MANAGES_VOLUMES = may('cluster', GROUP, ['volumes'], [...READ, 'create', 'patch', 'delete']);
const RUNS_PODS = forPods(
  may('cluster', 'apps', ['deployments'], ['list', 'watch']),
  may('cluster', '', ['pods'], ['list', 'watch']),
  // With the admission plugin OwnerReferencesPermissionEnforcement, only who may delete an object may change its owner.
  // An apply does that when the Cluster or Volume has a new uid, as after the hosting cluster was restored.
  may('home', 'apps', ['deployments'], [...APPLY, 'delete']),
  may('home', '', ['pods'], ['patch']),
);
const WRITES_SECRETS = may('home', '', ['secrets'], [...APPLY, 'delete']);
/** Secrets in the operator's namespace that the service creates if they are missing, and reads. */
const ownSecrets = (...names: string[]): Permission[] => [
  may('own', '', ['secrets'], ['create']),
  may('own', '', ['secrets'], ['get'], names),
];

export const PERMISSIONS: Record<ServiceName, Permission[]> = {
  gateway: [
    ...everyService('gateway'),
    WRITES_CLUSTER_STATUS,
    may('cluster', GROUP, ['clusters'], ['create', 'patch', 'delete']),
    may('cluster', GROUP, ['nodeclaims'], ['patch']),
    may('cluster', GROUP, ['volumes'], READ),
    may('cluster', '', ['namespaces'], ['get', 'list', ...APPLY, 'delete']),
    may('own', GROUP, ['accounts'], [...READ, 'create', 'patch', 'delete']),
    may('own', GROUP, ['accounts/status'], ['patch']),
    may('own', GROUP, ['usagerecords'], ['get', 'list', 'create', 'update', 'delete']),
    may('own', GROUP, ['loadbalancers', 'routes', 'domains'], ['list', 'watch']),
    ...ownSecrets('gateway-keys', 'authorization-keys'),
    may('own', '', ['secrets'], [...READ, 'patch'], ['gateway-certificate']),
    WRITES_SECRETS,
    ...forPods(
      may('cluster', 'rbac.authorization.k8s.io', ['rolebindings'], APPLY),
      may('home', 'networking.k8s.io', ['networkpolicies'], APPLY),
      may('home', '', ['resourcequotas', 'limitranges'], APPLY),
      may('own', '', ['services'], ['get'], ['ebbtide-stun']),
    ),
  ],
  'control-plane': [
    ...everyService('control-plane'),
    WRITES_CLUSTER_STATUS,
    may('cluster', GROUP, ['clusters'], ['create', 'patch', 'delete']),
    MANAGES_VOLUMES,
    may('cluster', GROUP, ['volumes/status'], ['patch', 'update']),
    may('cluster', '', ['namespaces'], ['get']),
    may('own', GROUP, ['accounts'], READ),
    may('own', GROUP, ['accounts/status'], ['patch']),
    ...ownSecrets('gateway-keys', 'backup-key'),
    WRITES_SECRETS,
    ...RUNS_PODS,
    ...forPods(may('home', '', ['persistentvolumeclaims'], ['get', ...APPLY, 'delete'])),
  ],
  scaler: [...everyService('scaler'), WRITES_CLUSTER_STATUS],
  'node-market': [
    ...everyService('node-market'),
    WRITES_CLUSTER_STATUS,
    may('cluster', GROUP, ['nodeclaims'], ['create', 'patch', 'delete']),
    may('cluster', GROUP, ['nodeclaims/status'], ['update']),
    may('cluster', '', ['secrets'], [...READ, 'patch'], ['atproto']),
    may('own', GROUP, ['accounts'], READ),
    may('own', GROUP, ['accounts/status'], ['patch']),
    ...ownSecrets('authorization-keys'),
    may('own', GROUP, ['infras', 'computecontracts'], [...READ, ...APPLY, 'delete']),
    may('own', GROUP, ['infras'], ['update']),
    may('own', GROUP, ['computecontracts/status'], ['update']),
    may('own', '', ['configmaps'], [...READ, 'create', 'update', 'delete']),
  ],
  'cloud-controller': [
    ...everyService('cloud-controller'),
    MANAGES_VOLUMES,
    may('own', '', ['configmaps'], READ),
    may('own', GROUP, ['loadbalancers', 'routes', 'domains'], ['list', 'watch', 'create', 'delete']),
    may('own', GROUP, ['loadbalancers', 'routes'], ['update']),
    may('own', GROUP, ['domains', 'domains/status'], ['patch']),
    ...ownSecrets('ingress-keys'),
    WRITES_SECRETS,
  ],
  secrets: [
    ...everyService('secrets'),
    WRITES_CLUSTER_STATUS,
    may('cluster', GROUP, ['clusters'], ['patch']),
    ...ownSecrets('vault-client-ca'),
    ...forPods(WRITES_SECRETS),
    ...RUNS_PODS,
  ],
};
