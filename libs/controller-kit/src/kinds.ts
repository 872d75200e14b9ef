import type { Kind, KubeObject } from '@ebbtide/sdk';
import type { DaemonSet } from 'kubernetes-types/apps/v1';
import type {
  ConfigMap,
  Event,
  Namespace,
  Node,
  Pod,
  Secret,
  ServiceAccount,
} from 'kubernetes-types/core/v1';
import type { ClusterRole, ClusterRoleBinding } from 'kubernetes-types/rbac/v1';

function kind<T extends KubeObject>(
  apiVersion: string,
  name: string,
  plural = `${name.toLowerCase()}s`,
): Kind<T> {
  return { apiVersion, kind: name, plural };
}

export const ConfigMaps = kind<ConfigMap>('v1', 'ConfigMap');
export const Events = kind<Event>('v1', 'Event');
export const Namespaces = kind<Namespace>('v1', 'Namespace');
export const Nodes = kind<Node>('v1', 'Node');
export const Pods = kind<Pod>('v1', 'Pod');
export const Secrets = kind<Secret>('v1', 'Secret');
export const ServiceAccounts = kind<ServiceAccount>('v1', 'ServiceAccount');
export const Endpoints = kind<KubeObject>('v1', 'Endpoints', 'endpoints');
export const EndpointSlices = kind<KubeObject>('discovery.k8s.io/v1', 'EndpointSlice');
export const DaemonSets = kind<DaemonSet>('apps/v1', 'DaemonSet');
export const ClusterRoles = kind<ClusterRole>('rbac.authorization.k8s.io/v1', 'ClusterRole');
export const ClusterRoleBindings = kind<ClusterRoleBinding>(
  'rbac.authorization.k8s.io/v1',
  'ClusterRoleBinding',
);
export const CustomResourceDefinitions = kind<KubeObject>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
);

export function isNodeReady(node: Node | undefined): boolean {
  return node?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}
