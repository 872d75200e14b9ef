import { createHash } from 'node:crypto';

export const GROUP = 'ebbtide.dev';

export const NAME_PATTERN = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
export const NAME_HINT =
  '1 to 63 lowercase letters, digits or hyphens, starting and ending with a letter or digit';
export const ID_PATTERN = /^[0-9a-f]{20}$/;
export const DID_PATTERN = /^did:(plc:[a-z2-7]{24}|web:[a-z0-9.-]{1,253}(%3A\d{1,5})?)$/;
export const DID_HINT = 'a did:plc or did:web identifier';

export const HANDLE_PATTERN =
  /^(?=.{3,253}$)([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/i;

export const MAX_NODES_LIMIT = 1_000;

export const LABELS = {
  clusterId: `${GROUP}/cluster-id`,
  /** Says what one of our Secrets, ConfigMaps or Namespaces is for. */
  purpose: `${GROUP}/purpose`,
  /** On a UsageRecord: the home of its account. */
  home: `${GROUP}/home`,
  /** On a UsageRecord while it runs up time. */
  open: `${GROUP}/open`,
  /** On a Deployment of ours while it is not scaled to zero. */
  awake: `${GROUP}/awake`,
  instanceType: 'node.kubernetes.io/instance-type',
  region: 'topology.kubernetes.io/region',
  zone: 'topology.kubernetes.io/zone',
} as const;

export const ANNOTATIONS = {
  /** The version of the format of a Secret or ConfigMap that we store. */
  format: `${GROUP}/format`,
  account: `${GROUP}/account`,
  /** On a claim: the trace id in the log lines about it. */
  trace: `${GROUP}/trace`,
  /** On a claim: the address of the gateway replica that holds its tunnel. */
  tunnel: `${GROUP}/tunnel`,
  /** And of the one that holds its connection for bulk traffic. */
  bulkTunnel: `${GROUP}/bulk-tunnel`,
  /** On a claim: its node's public WireGuard key, and where that node may be reached. */
  wireguard: `${GROUP}/wireguard`,
  /** On a tenant's Service of type LoadBalancer that is to be reached by a host name, on the shared port. */
  sharedPort: `${GROUP}/shared-port`,
  /** On a tenant's Node, while a cordon is ours to lift. */
  cordoned: `${GROUP}/cordoned`,
  /** On a tenant's pod that is not to be moved. */
  doNotDisrupt: `${GROUP}/do-not-disrupt`,
  /** On a tenant's pod, workload or namespace whose pods are to rent and keep no node. */
  notDemand: `${GROUP}/not-demand`,
  /** On a tenant's pod that a drain has taken from its ReplicaSet, so that a successor starts beside it. */
  superseded: `${GROUP}/superseded`,
} as const;

function digest(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

/** An account's namespace in the hosting cluster. */
export function homeNamespace(account: string): string {
  return `ebb-${digest(account, 32)}`;
}

/** A node's name is also a label value, so a long cluster name is cut and kept apart by its hash. */
export function nodeName(cluster: string, number: number): string {
  const suffix = `-node${number}`;
  if (cluster.length + suffix.length <= 63) return cluster + suffix;
  return `${cluster.slice(0, 63 - suffix.length - 13)}-${digest(cluster, 12)}${suffix}`;
}

/** A bidder's guests fail together, so each bidder is a zone. */
export function zoneOf(bidder: string): string {
  return `bidder-${digest(bidder, 12)}`;
}

/** Of a Service's LoadBalancer, and the first label of its host name. No other cluster's Service has it. */
export function loadBalancerName(clusterId: string, namespace: string, service: string): string {
  return `${service.slice(0, 40)}-${digest(`${clusterId}/${namespace}/${service}`, 20)}`;
}

/** As whom the services call a tenant's API server. */
export const SERVICES_USER = 'ebbtide';
export const CONTROLLER_MANAGER = 'system:kube-controller-manager';
export const SCHEDULER = 'system:kube-scheduler';

/** Where the front serves a cluster. */
export function clusterPath(account: string, name: string): string {
  return `/clusters/${account.replaceAll('%', '%25')}/${name}`;
}
