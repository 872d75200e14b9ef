import type { Kind, KubeObject } from '@ebbtide/sdk';
import type {
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
} from 'kubernetes-types/admissionregistration/v1';
import type { DaemonSet, Deployment, ReplicaSet, StatefulSet } from 'kubernetes-types/apps/v1';
import type { CronJob, Job } from 'kubernetes-types/batch/v1';
import type {
  ConfigMap,
  Event,
  LimitRange,
  Namespace,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  ResourceQuota,
  Secret,
  Service,
  ServiceAccount,
} from 'kubernetes-types/core/v1';
import type { EndpointSlice } from 'kubernetes-types/discovery/v1';
import type { Lease } from 'kubernetes-types/coordination/v1';
import type { Ingress, IngressClass, NetworkPolicy } from 'kubernetes-types/networking/v1';
import type { RuntimeClass } from 'kubernetes-types/node/v1';
import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1';
import type { ClusterRole, ClusterRoleBinding } from 'kubernetes-types/rbac/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';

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
export const EndpointSlices = kind<EndpointSlice>('discovery.k8s.io/v1', 'EndpointSlice');
export const Services = kind<Service>('v1', 'Service');
export const Ingresses = kind<Ingress>('networking.k8s.io/v1', 'Ingress', 'ingresses');
export const IngressClasses = kind<IngressClass>('networking.k8s.io/v1', 'IngressClass', 'ingressclasses');
export const NetworkPolicies = kind<NetworkPolicy>(
  'networking.k8s.io/v1',
  'NetworkPolicy',
  'networkpolicies',
);
export const ValidatingWebhookConfigurations = kind<ValidatingWebhookConfiguration>(
  'admissionregistration.k8s.io/v1',
  'ValidatingWebhookConfiguration',
);
export const MutatingWebhookConfigurations = kind<MutatingWebhookConfiguration>(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
);
export const Leases = kind<Lease>('coordination.k8s.io/v1', 'Lease');
export const DaemonSets = kind<DaemonSet>('apps/v1', 'DaemonSet');
export const Deployments = kind<Deployment>('apps/v1', 'Deployment');
export const ReplicaSets = kind<ReplicaSet>('apps/v1', 'ReplicaSet');
export const StatefulSets = kind<StatefulSet>('apps/v1', 'StatefulSet');
export const Jobs = kind<Job>('batch/v1', 'Job');
export const CronJobs = kind<CronJob>('batch/v1', 'CronJob');
export const LimitRanges = kind<LimitRange>('v1', 'LimitRange');
export const ResourceQuotas = kind<ResourceQuota>('v1', 'ResourceQuota');
export const PersistentVolumes = kind<PersistentVolume>('v1', 'PersistentVolume');
export const PersistentVolumeClaims = kind<PersistentVolumeClaim>('v1', 'PersistentVolumeClaim');
export const StorageClasses = kind<StorageClass>('storage.k8s.io/v1', 'StorageClass', 'storageclasses');
export const RuntimeClasses = kind<RuntimeClass>('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses');
export const PodDisruptionBudgets = kind<PodDisruptionBudget>('policy/v1', 'PodDisruptionBudget');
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

/** A Node with an external cloud provider registers with this taint, which keeps pods off it until it is initialized. */
export const UNINITIALIZED_TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';
