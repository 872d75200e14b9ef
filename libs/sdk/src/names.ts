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
  /** On the objects that serve or store a Volume: the Volume's name. */
  volume: `${GROUP}/volume`,
  /** On a UsageRecord: the namespace of its account. */
  home: `${GROUP}/home`,
  /** On a UsageRecord while its cluster is accruing usage. */
  open: `${GROUP}/open`,
  /** On a Deployment of ours while it is not scaled to zero. */
  awake: `${GROUP}/awake`,
  instanceType: 'node.kubernetes.io/instance-type',
  region: 'topology.kubernetes.io/region',
  zone: 'topology.kubernetes.io/zone',
} as const;

export const ANNOTATIONS = {
  /** On a Cluster: a stored backup is due until one has been taken after this time. */
  backupRequestedAt: `${GROUP}/backup-requested-at`,
  /** The version of the format of a Secret or ConfigMap that we store. */
  format: `${GROUP}/format`,
  account: `${GROUP}/account`,
  /** On a NodeClaim: the trace id of the log lines about it. */
  trace: `${GROUP}/trace`,
  /** On a NodeClaim: the address of the gateway replica that holds its tunnel. */
  tunnel: `${GROUP}/tunnel`,
  /** On a NodeClaim: the address of the gateway replica that holds its connection for bulk traffic. */
  bulkTunnel: `${GROUP}/bulk-tunnel`,
  /** On a NodeClaim: its node's public WireGuard key, and the endpoints at which that node may be reached. */
  wireguard: `${GROUP}/wireguard`,
  /** On a tenant's Service of type LoadBalancer that is to be reached by a host name, on the shared port. */
  sharedPort: `${GROUP}/shared-port`,
  /** On a tenant's Ingress: its generated address. Ebbtide writes it. */
  url: `${GROUP}/url`,
  /** On a tenant's Ingress: the CIDR ranges of the only clients that it serves. */
  sourceRanges: `${GROUP}/source-ranges`,
  /** On a tenant's Ingress: `true` redirects HTTP to HTTPS. */
  httpsRedirect: `${GROUP}/https-redirect`,
  /** On a tenant's Ingress: the paths whose requests are not use, and so wake nothing. */
  noWakePaths: `${GROUP}/no-wake-paths`,
  /** On a tenant's Ingress: the status of a request to such a path while the cluster hibernates. */
  noWakeStatus: `${GROUP}/no-wake-status`,
  /** On a tenant's Ingress: other controllers' annotations that the tenant declares harmless. */
  ignoreAnnotations: `${GROUP}/ignore-annotations`,
  /** On a tenant's Node that Ebbtide cordoned, and so may uncordon. */
  cordoned: `${GROUP}/cordoned`,
  /** On a tenant's pod that Ebbtide should not evict. */
  doNotDisrupt: `${GROUP}/do-not-disrupt`,
  /** On a tenant's pod, workload or namespace whose pods should neither cause a node to be rented nor keep one. */
  notDemand: `${GROUP}/not-demand`,
  /** On a tenant's PersistentVolumeClaim: the reason why it can't be provisioned or expanded. */
  refused: `${GROUP}/refused`,
  /** On a tenant's pod that a drain has detached from its ReplicaSet, so that a replacement starts beside it. */
  superseded: `${GROUP}/superseded`,
} as const;

/** The user name with which the services call a tenant's API server. */
export const SERVICES_USER = 'ebbtide';
export const CONTROLLER_MANAGER = 'system:kube-controller-manager';
export const SCHEDULER = 'system:kube-scheduler';

/** The path at which the gateway's API proxy serves a cluster. */
export function clusterPath(account: string, name: string): string {
  return `/clusters/${account.replaceAll('%', '%25')}/${name}`;
}

export function isPerson(value: unknown): value is string {
  return typeof value === 'string' && (DID_PATTERN.test(value) || HANDLE_PATTERN.test(value));
}

export const ADDRESS_HINT = `${NAME_HINT}, with @ and its owner's handle or DID after it if it is shared with you`;

/** Undefined unless it is `NAME` or `NAME@OWNER`. */
export function parseClusterAddress(address: string): { name: string; owner?: string } | undefined {
  const [name = '', owner, ...rest] = address.split('@');
  const isValid = NAME_PATTERN.test(name) && (owner === undefined || isPerson(owner)) && rest.length === 0;
  return isValid ? { name, owner } : undefined;
}
