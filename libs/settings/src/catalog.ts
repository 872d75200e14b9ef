import { loadKubeconfig } from '@ebbtide/controller-kit';
import { ESO_MODES, MAX_KEPT_BACKUPS, MAX_NODES_LIMIT, messageOf } from '@ebbtide/sdk';
import { readAuditPolicy } from './audit-policy';
import { DEFAULT_BOOTSTRAP, readBootstrap } from './bootstrap';
import { esoBundle } from './eso-bundle';
import { parseJoin } from './join';
import { DOOR, ACCOUNTS } from './accounts';
import { readPods } from './pods';
import {
  mayBeEmpty,
  ofRuntime,
  optional,
  preset,
  required,
  secret,
  secretFile,
  shipped,
  type Setting,
} from './setting';
import { DEFAULT_SHAPES, readShapes } from './shapes';
import * as is from './values';
import { bundlesFolder, versionsFolder } from './versions-folder';

const kubeconfig: is.Parser<ReturnType<typeof loadKubeconfig>> = (text) => {
  const path = is.file(text);
  try {
    return loadKubeconfig(path);
  } catch (cause) {
    throw new Error(`must be a kubeconfig: ${messageOf(cause)}`, { cause });
  }
};

const EVERY_SERVICE = {
  listen: required('LISTEN', is.address, '`host:port` of its HTTP server'),
  natsUrl: required(
    'NATS_URL',
    is.origin('nats', 'tls'),
    '`nats://host:port`, or `tls://host:port` to insist on TLS',
  ),
  natsToken: secret(optional('NATS_TOKEN', is.text, 'The token that NATS asks for')),
  natsUser: optional('NATS_USER', is.text, 'Or its user'),
  natsPassword: secret(optional('NATS_PASSWORD', is.text, "That user's password")),
  natsCaCert: optional('NATS_CA_CERT', is.pemPath, "The CA of NATS's certificate. With one, TLS is required"),
  natsCert: optional('NATS_CERT', is.pemPath, 'A client certificate for NATS, as a PEM file'),
  natsKey: secretFile(optional('NATS_KEY', is.pemPath, "That certificate's key")),
  opsListen: optional(
    'OPS_LISTEN',
    is.address,
    '`host:port` of [`/healthz`, `/readyz` and `/metrics`](operations.md)',
  ),
  leaseDurationMs: preset(
    'LEASE_DURATION',
    is.leaseDuration,
    '15s',
    'How long a standby waits for a silent leader: `2s` to `10m`',
  ),
  drainTimeoutMs: preset(
    'DRAIN_TIMEOUT',
    is.positiveDuration,
    '5s',
    'How long a stop waits for requests and commands',
  ),
  hostKubeconfig: secretFile(
    required(
      'HOST_KUBECONFIG',
      kubeconfig,
      'A kubeconfig for the hosting cluster, with a token, a token file or a client certificate',
    ),
  ),
  namespace: preset('NAMESPACE', is.name, 'ebbtide-system', "The operator's namespace"),
  join: mayBeEmpty(
    preset('JOIN', parseJoin, '*', "Which clusters to run: all, one cluster's key, or none if empty"),
  ),
  logLevel: preset(
    'LOG_LEVEL',
    is.oneOf('debug', 'info', 'warn', 'error'),
    'info',
    '`debug`, `info`, `warn` or `error`',
  ),
};

const ATPROTO = {
  plcUrl: preset('PLC_URL', is.origin('https', 'http'), 'https://plc.directory', 'Resolves `did:plc`'),
  allowedRanges: preset(
    'ALLOWED_RANGES',
    is.listOf(is.cidr),
    '',
    'Private ranges that a URL from a record or DID document may lead to',
  ),
};

const GATEWAY = {
  ...DOOR,
  controlPlaneUrl: required(
    'CONTROL_PLANE_URL',
    is.origin('https'),
    'Where the control-plane service listens',
  ),
  tlsCert: required(
    'TLS_CERT',
    is.pemPath,
    'Its certificate, as a PEM file. It is read again when it changes',
  ),
  tlsKey: secretFile(required('TLS_KEY', is.pemPath, "That certificate's key")),
  tlsCa: optional('TLS_CA', is.pem, 'Their CA, for kubeconfigs and guests, unless systems trust it'),
  connectionsPerAddress: preset(
    'CONNECTIONS_PER_ADDRESS',
    is.whole(10, 1_000_000),
    '2000',
    'How many connections one client address may have to each replica: 10 to 1000000',
  ),
  consolePort: optional(
    'CONSOLE_PORT',
    is.whole(1, 65_535),
    'A loopback port for the console and the API without TLS, so that a browser on this machine needs no CA',
  ),
  guestListen: optional('GUEST_LISTEN', is.address, 'A second listener, for guests'),
  guestUrl: optional('GUEST_URL', is.origin('https'), 'Where guests reach the gateway', '`PUBLIC_URL`'),
  tunnelListen: required(
    'TUNNEL_LISTEN',
    is.address,
    "The tunnel's listener, over TCP, and that of STUN, over UDP",
  ),
  tunnelAddress: required('TUNNEL_ADDRESS', is.address, 'The `host:port` at which guests dial it'),
  stunAddress: optional(
    'STUN_ADDRESS',
    is.address,
    "Another STUN server, if the gateway's would not see guests' own addresses",
    '`TUNNEL_ADDRESS`',
  ),
  lbBind: preset('LB_BIND', is.host, '0.0.0.0', 'The address on which `LB_PORTS` are opened'),
  lbSharedListen: optional('LB_SHARED_LISTEN', is.address, 'The port that load balancers share by host name'),
  replicaAddress: optional(
    'REPLICA_ADDRESS',
    is.address,
    "Where other replicas reach this one's proxy. Needed if there are any",
  ),
  homeManifest: optional(
    'HOME_MANIFEST',
    readBootstrap,
    "A manifest that is applied to each account's home namespace",
  ),
};

const CLUSTERS = {
  publicUrl: required('PUBLIC_URL', is.origin('https'), 'Where tenants reach the gateway'),
  egressListen: required('EGRESS_LISTEN', is.address, 'The proxy that tenant API servers dial'),
  egressAddress: optional(
    'EGRESS_ADDRESS',
    is.address,
    'The `host:port` at which they dial it',
    '`EGRESS_LISTEN`',
  ),
  advertiseAddress: preset(
    'MARKET_ADVERTISE_ADDRESS',
    is.endpointAddress,
    '10.126.0.1',
    "The API server's address on each guest's loopback interface",
  ),
  auditPolicy: optional(
    'AUDIT_POLICY',
    readAuditPolicy,
    'An audit policy. With one, each cluster has an audit log',
  ),
  sleepAfterMs: preset(
    'SLEEP_AFTER',
    is.sleepAfter,
    '10m',
    'How long an unused cluster that sets no time stays awake: `1s` or more, or `never`',
  ),
  storeEndpoint: required(
    'STORE_ENDPOINT',
    is.origin('https'),
    'The etcd for new clusters. Changing it moves none',
  ),
};

const CLUSTERS_PROCESSES = ofRuntime('process', {
  nodeBundle: required('NODE_BUNDLE', is.file, 'The archive that guests of Kubernetes 1.34 fetch'),
  kubeVersionsDir: optional(
    'KUBE_VERSIONS_DIR',
    versionsFolder,
    'A folder with those four files for each other minor',
  ),
});

const CLUSTERS_PODS = ofRuntime('kubernetes', {
  nodeBundles: required(
    'NODE_BUNDLES',
    bundlesFolder,
    'A folder with a `<minor>.tgz` for guests of each minor',
  ),
});

const CONTROL_PLANE = {
  bootstrap: shipped(
    'BOOTSTRAP',
    readBootstrap,
    DEFAULT_BOOTSTRAP,
    'A manifest that is applied to each cluster',
  ),
  wakeConcurrency: optional(
    'WAKE_CONCURRENCY',
    is.whole(1, 1_000),
    'How many control planes start at once: 1 to 1000',
    'one a core',
  ),
  gcPercent: preset(
    'APISERVER_GOGC',
    is.whole(5, 1_000),
    '150',
    '`GOGC` of API servers: 5 to 1000. Less [takes less memory and wakes later](performance.md#control-plane)',
  ),
  storeCaCert: required(
    'STORE_CA_CERT',
    is.pem,
    "etcd's CA, from which each cluster's user gets its certificate",
  ),
  storeCaKey: secretFile(required('STORE_CA_KEY', is.pem, "That CA's key")),
  storePassword: secret(required('STORE_PASSWORD', is.text, "Of etcd's user `root`")),
  storeLimit: preset(
    'STORE_LIMIT',
    is.bytes('8Mi', '1Ti'),
    '256Mi',
    "The cap on a cluster's use of etcd: `8Mi` to `1Ti`",
  ),
  storeReadRate: preset(
    'STORE_READ_RATE',
    is.bytes('1Mi', '1Ti'),
    '32Mi',
    "How many bytes a second a cluster's lists [may read from etcd](storage.md#reads): `1Mi` to `1Ti`",
  ),
  backupEveryMs: preset(
    'BACKUP_EVERY',
    is.backupInterval,
    '24h',
    'How often a cluster that sets no schedule is backed up: `1m` or more. `never` or `0` switches that off',
  ),
  backupKeep: preset(
    'BACKUP_KEEP',
    is.whole(1, MAX_KEPT_BACKUPS),
    '7',
    'How many stored backups a cluster that sets no number keeps: 1 to 100',
  ),
};

const LB_PORTS = {
  lbPorts: optional(
    'LB_PORTS',
    is.portRange,
    '`first-last`: the ports for [load balancers](network.md#load-balancers). Give both services the same',
  ),
};

const CLOUD_CONTROLLER = {
  lbHost: optional(
    'LB_HOST',
    is.host,
    'The name or address at which clients reach `LB_PORTS`. Set it with them',
  ),
  lbSharedAddress: optional(
    'LB_SHARED_ADDRESS',
    is.domainAddress,
    '`domain:port`: every name below this domain leads, at this port, to `LB_SHARED_LISTEN`',
  ),
  lbPerAccount: preset(
    'LB_PER_ACCOUNT',
    is.whole(0, 10_000),
    '5',
    'How many load balancers an account may have: 0 to 10000',
  ),
};

const CONTROL_PLANE_PROCESSES = ofRuntime('process', {
  controlPlanePorts: required(
    'CONTROL_PLANE_PORTS',
    is.portRange,
    '`first-last`: one loopback port for each running cluster',
  ),
  controlPlaneMemory: optional(
    'CONTROL_PLANE_MEMORY',
    is.bytes('1Gi', '1Ti'),
    '[The most memory](operations.md#limits-of-control-planes) for each control plane: `1Gi` to `1Ti`',
    "12 times its cluster's storage limit, and at least `3Gi`",
  ),
  controlPlaneCores: optional(
    'CONTROL_PLANE_CPU',
    is.cores,
    'The most cores for each control plane: 0.1 to 1000',
    "half of the host's, and at most 4",
  ),
  controlPlaneCgroups: optional(
    'CONTROL_PLANE_CGROUPS',
    is.listOf(is.cgroupFolder),
    'A cgroup in which to make one for each control plane: its folder, or under v1 those of `cpu` and `memory`',
  ),
  kubeApiserver: required('KUBE_APISERVER', is.program, 'The program, of Kubernetes 1.34'),
  kubeControllerManager: required('KUBE_CONTROLLER_MANAGER', is.program, 'The program, of Kubernetes 1.34'),
  kubeScheduler: required('KUBE_SCHEDULER', is.program, 'The program, of Kubernetes 1.34'),
  backupDir: optional('BACKUP_DIR', is.path, 'Where backups are stored', 'in `STATE_DIR`'),
  diskReserve: optional(
    'DISK_RESERVE',
    is.bytes('1Mi', '1Pi'),
    'The free space that volumes leave on their disk. Stored backups leave twice as much: `1Mi` to `1Pi`',
    '5% of the disk, and at most `4Gi`',
  ),
});

const CONTROL_PLANE_PODS = ofRuntime('kubernetes', {
  archiveUrl: required(
    'ARCHIVE_URL',
    is.origin('https'),
    'The server that keeps stored backups and audit logs',
  ),
  archiveTls: required(
    'ARCHIVE_TLS',
    is.tlsFolder,
    'A folder with its `ca.crt`, and our `tls.crt` and `tls.key`',
  ),
});

const PROCESSES = ofRuntime('process', {
  bubblewrap: {
    ...required('BUBBLEWRAP', is.program, 'The program that confines volume servers and ESO'),
    fallback: { value: '/usr/bin/bwrap', shown: '`/usr/bin/bwrap`' },
  },
});

const PODS = ofRuntime('kubernetes', {
  pods: required(
    'PODS',
    readPods,
    'A file with `images` by minor and program, `resources` by container, a `spec`, and the `image` and `storageClass` of `volumes`. That image runs etcd proxies too',
  ),
});

const STATE = {
  runtime: preset(
    'RUNTIME',
    is.oneOf('process', 'kubernetes'),
    'process',
    'Whether control planes, volume servers and ESO are `process`es of this host, or pods in `kubernetes`',
  ),
  stateDir: required(
    'STATE_DIR',
    is.path,
    'Where it keeps files. In the `process` runtime it belongs to one host',
  ),
};

const SECRETS = {
  vaultUrl: required('VAULT_URL', is.origin('https'), 'A Vault or OpenBao server'),
  vaultCaCert: optional(
    'VAULT_CA_CERT',
    is.pemPath,
    "Its certificate's CA, unless systems trust it. The file is read again when it changes",
  ),
  vaultToken: secret(
    required('VAULT_TOKEN', is.text, 'A periodic token with [this policy](secrets.md#your-own-vault)'),
  ),

  esoBundle: optional(
    'ESO_BUNDLE',
    esoBundle,
    "The External Secrets Operator's CRDs: a file, or a URL that ends in `#sha256=HASH`",
  ),
  esoNamespace: preset(
    'ESO_NAMESPACE',
    is.name,
    'external-secrets',
    "The namespace of ESO's objects in each cluster",
  ),
  esoDefault: preset(
    'ESO_DEFAULT',
    is.oneOf(...ESO_MODES),
    'auto',
    'When a cluster that does not say gets ESO: `on`, `off`, or `auto` for with its first secret',
  ),
};

const SECRETS_PROCESSES = ofRuntime('process', {
  externalSecrets: optional('EXTERNAL_SECRETS', is.program, "ESO's program. Set it with `ESO_BUNDLE`"),
});

const SECRETS_PODS = ofRuntime('kubernetes', {
  esoImage: optional('ESO_IMAGE', is.text, "ESO's image. Set it with `ESO_BUNDLE`"),
  esoAllowUnconfined: preset(
    'ESO_ALLOW_UNCONFINED',
    is.flag,
    'false',
    "Start ESO even where NetworkPolicies are not enforced, and a tenant's secret store can call into the hosting network",
  ),
});

const SHAPES = {
  shapes: shipped(
    'SHAPES',
    (text) => readShapes(is.file(text)),
    DEFAULT_SHAPES,
    'A file of shapes. Give each service the same',
  ),
  scalePodsPerNode: optional(
    'SCALE_PODS_PER_NODE',
    is.whole(1, 1_000_000),
    "Caps each shape's `pods`, in the planner and the kubelet alike: 1 to 1000000. Give each service the same",
  ),
};

const NODE_CAP = {
  scaleMaxNodes: preset(
    'SCALE_MAX_NODES',
    is.whole(1, MAX_NODES_LIMIT),
    '10',
    'The node cap of a cluster that sets none: 1 to 1000',
  ),
};

const NODE_LIFETIME = {
  nodeLifetimeMs: preset(
    'NODE_LIFETIME',
    is.lifetime,
    '24h',
    'The node lifetime of a cluster that sets none: `1m` or more. Give both services the same',
  ),
};

const SCALER = {
  scaleHoldMs: preset('SCALE_HOLD', is.duration, '2m', 'The hold of a cluster that sets none'),
};

const NODE_MARKET = {
  marketUrl: optional(
    'MARKET_URL',
    is.origin('https', 'http'),
    'Where bidders reach node-market, to push bids and events',
  ),
  bidders: preset('MARKET_BIDDER_DIDS', is.listOf(is.did), '', 'Bidders that the operator trusts'),
  deniedBidders: preset(
    'MARKET_DENY_BIDDER_DIDS',
    is.listOf(is.did),
    '',
    'Bidders that are never asked, even if trusted',
  ),
  vouchers: preset(
    'MARKET_VOUCHER_DIDS',
    is.listOf(is.did),
    '',
    'Accounts whose vouches count for every tenant',
  ),
  relays: preset(
    'MARKET_RELAYS',
    is.listOf(is.origin('https', 'http')),
    '',
    'Relays on which to look for offerings',
  ),
  refreshEveryMs: preset(
    'AUTHORIZATION_REFRESH',
    is.positiveDuration,
    '6h',
    'How often an OAuth authorisation that is not in use is refreshed',
  ),
  bidWindowMs: preset('MARKET_BID_WINDOW', is.positiveDuration, '30s', 'How long to wait for a first bid'),
  preferenceWindowMs: preset(
    'MARKET_PREFERENCE_WINDOW',
    is.duration,
    '2s',
    "How long an acceptable bid waits for a better bidder's",
  ),
  publishInfra: preset(
    'MARKET_PUBLISH_INFRA',
    is.flag,
    'false',
    "Mirror each Infra into its owner's repository",
  ),
  releaseTimeoutMs: preset(
    'MARKET_RELEASE_TIMEOUT',
    is.positiveDuration,
    '5m',
    'When an unconfirmed release is reported',
  ),
  bootTimeoutMs: preset('NODE_BOOT_TIMEOUT', is.positiveDuration, '10m', 'From a claim to its Node'),
  joinGraceMs: preset(
    'NODE_JOIN_GRACE',
    is.positiveDuration,
    '1m',
    "From a Node's registration to its being Ready",
  ),
  lossGraceMs: preset(
    'NODE_LOSS_GRACE',
    is.positiveDuration,
    '1m',
    'How long a Node that was Ready may not be',
  ),
};

/** The settings by who reads them, as the reference page groups them. */
export const SECTIONS: {
  services: string[];
  runtime?: string;
  settings: Record<string, Setting<unknown>>;
}[] = [
  {
    services: ['gateway', 'control-plane', 'scaler', 'node-market', 'cloud-controller', 'secrets'],
    settings: EVERY_SERVICE,
  },
  { services: ['gateway'], settings: GATEWAY },
  { services: ['gateway', 'control-plane'], settings: CLUSTERS },
  { services: ['gateway', 'control-plane'], runtime: 'process', settings: CLUSTERS_PROCESSES },
  { services: ['gateway', 'control-plane'], runtime: 'kubernetes', settings: CLUSTERS_PODS },
  { services: ['control-plane'], settings: CONTROL_PLANE },
  { services: ['control-plane'], runtime: 'process', settings: CONTROL_PLANE_PROCESSES },
  { services: ['control-plane'], runtime: 'kubernetes', settings: CONTROL_PLANE_PODS },
  { services: ['gateway', 'node-market'], settings: ATPROTO },
  { services: ['gateway', 'control-plane', 'node-market'], settings: ACCOUNTS },
  { services: ['gateway', 'cloud-controller'], settings: LB_PORTS },
  { services: ['cloud-controller'], settings: CLOUD_CONTROLLER },
  { services: ['gateway', 'control-plane', 'secrets'], settings: STATE },
  { services: ['control-plane', 'secrets'], runtime: 'process', settings: PROCESSES },
  { services: ['gateway', 'control-plane', 'secrets'], runtime: 'kubernetes', settings: PODS },
  { services: ['secrets'], settings: SECRETS },
  { services: ['secrets'], runtime: 'process', settings: SECRETS_PROCESSES },
  { services: ['secrets'], runtime: 'kubernetes', settings: SECRETS_PODS },
  { services: ['gateway', 'scaler', 'node-market'], settings: SHAPES },
  { services: ['gateway', 'scaler'], settings: NODE_CAP },
  { services: ['gateway', 'node-market'], settings: NODE_LIFETIME },
  { services: ['scaler'], settings: SCALER },
  { services: ['node-market'], settings: NODE_MARKET },
];

/** Every setting of every service. After a change, `npm run docs` rewrites `docs/settings.md`. */
export const CATALOG = {
  ...EVERY_SERVICE,
  ...GATEWAY,
  ...CLUSTERS,
  ...CLUSTERS_PROCESSES,
  ...CLUSTERS_PODS,
  ...CONTROL_PLANE,
  ...CONTROL_PLANE_PROCESSES,
  ...CONTROL_PLANE_PODS,
  ...ATPROTO,
  ...ACCOUNTS,
  ...LB_PORTS,
  ...CLOUD_CONTROLLER,
  ...STATE,
  ...PROCESSES,
  ...PODS,
  ...SECRETS,
  ...SECRETS_PROCESSES,
  ...SECRETS_PODS,
  ...SHAPES,
  ...NODE_CAP,
  ...NODE_LIFETIME,
  ...SCALER,
  ...NODE_MARKET,
};

export type SettingName = keyof typeof CATALOG;
export type Settings<K extends SettingName> = { readonly [P in K]: ReturnType<(typeof CATALOG)[P]['parse']> };
