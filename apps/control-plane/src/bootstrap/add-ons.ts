import { addressesOf, DURABLE, NETWORK, type ClusterNetwork } from '@ebbtide/sdk';
import {
  binding,
  fixedEndpoints,
  headlessService,
  METRICS_API,
  METRICS_SERVICE,
  RBAC,
  type Manifest,
} from '@ebbtide/tenant-objects';

/** The objects that Ebbtide applies to every tenant cluster. */
export function addOns(advertiseAddress: string, network?: ClusterNetwork): Manifest {
  return [
    // The controller manager creates this ServiceAccount too, but until then every new pod would be refused.
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: 'default', name: 'default' } },
    ...apiServerEndpoints(advertiseAddress),
    ...nodeAccess(),
    ...dnsService(addressesOf(network).dnsAddress),
    ...metricsApi(),
    ...noMirrorPods(),
    csiDriver(),
  ];
}

/**
 * `attachRequired` is false because cloud-controller attaches volumes itself. With VolumeAttachments, the controller
 * manager would wait six minutes before it detached a volume from a node that has died.
 */
function csiDriver(): Manifest[number] {
  return {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'CSIDriver',
    metadata: { name: DURABLE.driver },
    spec: { attachRequired: false, fsGroupPolicy: 'File', volumeLifecycleModes: ['Persistent'] },
  };
}

/** Points the `kubernetes` Service at the address that each node forwards from its loopback interface to the API server. */
function apiServerEndpoints(ip: string): Manifest {
  const ports = [{ name: 'https', port: NETWORK.apiPort, protocol: 'TCP' }];
  return fixedEndpoints({ namespace: 'default', name: 'kubernetes' }, ip, ports);
}

/** Pods use the CoreDNS on their own node. This Service exists for programs that look up `kube-dns` by name. */
function dnsService(address: string): Manifest {
  return headlessService({ namespace: 'kube-system', name: 'kube-dns' }, address, [
    { name: 'dns', port: 53, protocol: 'UDP' },
    { name: 'dns-tcp', port: 53, protocol: 'TCP' },
  ]);
}

function metricsApi(): Manifest {
  const labels = Object.fromEntries(['view', 'edit'].map((role) => [`${RBAC}/aggregate-to-${role}`, 'true']));
  const rules = [{ apiGroups: [METRICS_API.group], resources: ['pods', 'nodes'], verbs: ['get', 'list'] }];
  const metadata = { name: 'ebbtide:view-metrics', labels };
  return [...METRICS_SERVICE, { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata, rules }];
}

/** Our nodes run no static pods. With a mirror pod's labels, a bidder could draw any Service's traffic to its node. */
function noMirrorPods(): Manifest {
  const base = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    metadata: { name: 'mirror-pods.ebbtide.dev' },
  };
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] },
  ];
  const validations = [
    {
      expression: "!request.userInfo.username.startsWith('system:node:')",
      message: 'A rented node may not create mirror pods.',
    },
  ];
  return [
    {
      ...base,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints: { resourceRules }, validations },
    },
    {
      ...base,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: base.metadata.name, validationActions: ['Deny'] },
    },
  ];
}

/** kube-proxy and CoreDNS use their node's own certificate, so a guest holds one identity and no more. */
function nodeAccess(): Manifest {
  const name = 'ebbtide:node-services';
  const verbs = ['list', 'watch'];
  const rules = [
    { apiGroups: [''], resources: ['namespaces'], verbs },
    { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs },
    { apiGroups: ['networking.k8s.io'], resources: ['servicecidrs'], verbs },
    { apiGroups: ['events.k8s.io'], resources: ['events'], verbs: ['create', 'patch'] },
  ];
  return [
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name }, rules },
    binding(name, name, { kind: 'Group', apiGroup: RBAC, name: 'system:nodes' }),
  ];
}
