import { loadKubeconfig } from '@ebbtide/controller-kit';
import {
  ESO_MODES,
  MAX_KEPT_BACKUPS,
  MAX_NODES_LIMIT,
  messageOf,
  SERVICES,
  UNNAMED_NETWORK,
} from '@ebbtide/sdk';
import { readAuditPolicy } from './audit-policy';
import { DEFAULT_BOOTSTRAP, readBootstrap } from './bootstrap';
import { esoBundle } from './eso-bundle';
import { parseJoin } from './join';
import { ALLOWLIST, ACCOUNTS } from './accounts';
import { readPods } from './pods';
import {
  list,
  mayBeEmpty,
  optional,
  preset,
  readBy,
  readIn,
  required,
  secret,
  secretFile,
  shipped,
  type Setting,
} from './setting';
import { DEFAULT_SHAPES, readShapes } from './shapes';
import * as is from './values';
import { rangeFor } from './ranges';
import { bundlesFolder, versionsFolder } from './versions-folder';

const kubeconfig: is.Parser<ReturnType<typeof loadKubeconfig>> = (text) => {
  const path = is.file(text);
  try {
    return loadKubeconfig(path);
  } catch (cause) {
    throw new Error(`must be a kubeconfig: ${messageOf(cause)}`, { cause });
  }
};

/** Every setting of every service. After a change, `npm run docs` rewrites `docs/settings.md`. */
export const CATALOG = {
  ...readBy(SERVICES, {
    listen: required('LISTEN', is.address, "The `host:port` of the service's HTTP server"),
    natsUrl: required(
      'NATS_URL',
      is.origin('nats', 'tls'),
      '`nats://host:port`, or `tls://host:port` to insist on TLS',
    ),
    natsToken: secret(optional('NATS_TOKEN', is.text, 'The token with which to authenticate to NATS')),
    natsUser: optional('NATS_USER', is.text, 'The NATS user, as an alternative to a token'),
    natsPassword: secret(optional('NATS_PASSWORD', is.text, 'The password of `NATS_USER`')),
    natsCaCert: optional(
      'NATS_CA_CERT',
      is.pemPath,
      "The CA of NATS's certificate. With one, TLS is required",
    ),
    natsCert: optional('NATS_CERT', is.pemPath, 'A client certificate for NATS, as a PEM file'),
    natsKey: secretFile(optional('NATS_KEY', is.pemPath, 'The private key of `NATS_CERT`, as a PEM file')),
    opsListen: optional(
      'OPS_LISTEN',
      is.address,
      '`host:port` of [`/healthz`, `/readyz` and `/metrics`](guides/monitoring.md#health)',
    ),
    leaseDurationMs: preset(
      'LEASE_DURATION',
      is.leaseDuration,
      '15s',
      'How long a standby replica waits for a leader that has stopped renewing its Lease: `2s` to `10m`',
    ),
    drainTimeoutMs: preset(
      'DRAIN_TIMEOUT',
      is.positiveDuration,
      '5s',
      'How long a shutdown waits for unfinished requests and commands',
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
      preset(
        'JOIN',
        parseJoin,
        '*',
        "Which clusters to manage: `*` for all, one cluster's key, or none if empty",
      ),
    ),
    logLevel: preset(
      'LOG_LEVEL',
      is.oneOf('debug', 'info', 'warn', 'error'),
      'info',
      '`debug`, `info`, `warn` or `error`',
    ),
  }),

  ...readBy(['gateway'], {
    ...ALLOWLIST,
    controlPlaneUrl: preset(
      'CONTROL_PLANE_URL',
      is.origin('https'),
      'https://ebbtide-control-plane:8080',
      'Where the control-plane service listens',
    ),
    tlsCert: required(
      'TLS_CERT',
      is.pemPath,
      "The gateway's public certificate, as a PEM file. It is reloaded when it changes",
    ),
    tlsKey: secretFile(required('TLS_KEY', is.pemPath, 'The private key of `TLS_CERT`, as a PEM file')),
    tlsCa: optional(
      'TLS_CA',
      is.pem,
      'The CA of `TLS_CERT`, for kubeconfigs and guests. It is not needed for a publicly trusted certificate',
    ),
    acmeHost: optional(
      'ACME_HOST',
      is.domain,
      'A name of the gateway for which it gets a certificate from `ACME_DIRECTORY`. Every other name is served with `TLS_CERT`',
    ),
    acmeReplacesCa: preset(
      'ACME_REPLACES_CA',
      is.flag,
      'false',
      'Lets `ACME_HOST` be the host of `PUBLIC_URL` although existing clients trust only `TLS_CA` there, which locks them out',
    ),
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
      "Where the gateway listens for nodes' tunnels (TCP) and for STUN (UDP)",
    ),
    tunnelAddress: required(
      'TUNNEL_ADDRESS',
      is.address,
      'The `host:port` at which guests reach `TUNNEL_LISTEN`',
    ),
    stunAddress: optional(
      'STUN_ADDRESS',
      is.address,
      "Another STUN server, if the gateway's would not see guests' own addresses",
      '`TUNNEL_ADDRESS`',
    ),
    stunService: optional(
      'STUN_SERVICE',
      is.name,
      "The hosting cluster's Service at whose public address guests reach the gateway's STUN server",
    ),
    lbBind: preset('LB_BIND', is.host, '0.0.0.0', 'The address on which `LB_PORTS` are opened'),
    lbSharedListen: optional(
      'LB_SHARED_LISTEN',
      is.address,
      'The port that load balancers share by host name',
    ),
    ingressListen: optional(
      'INGRESS_LISTEN',
      is.address,
      'Where Ingresses are served over HTTP. Clients must reach it at port 80 for ACME to work',
    ),
    ingressTlsListen: optional('INGRESS_TLS_LISTEN', is.address, 'Where Ingresses are served over HTTPS'),
    ingressCert: optional(
      'INGRESS_CERT',
      is.pemPath,
      'The wildcard certificate for `INGRESS_DOMAIN`, as a PEM file. It is reloaded when it changes',
    ),
    ingressKey: secretFile(
      optional('INGRESS_KEY', is.pemPath, 'The private key of `INGRESS_CERT`, as a PEM file'),
    ),
    ingressMaxBody: preset(
      'INGRESS_MAX_BODY',
      is.bytes('1Ki', '1Ti'),
      '1Gi',
      'The size limit of the body of a request to an Ingress, other than a gRPC call',
    ),
    requestHoldMs: preset(
      'REQUEST_HOLD',
      is.positiveDuration,
      '5m',
      'How long a request to an Ingress, or a connection to a load balancer, waits for a ready pod',
    ),
    replicaAddress: optional(
      'REPLICA_ADDRESS',
      is.address,
      "Where other gateway replicas reach this one's egress proxy. It is required with more than one replica",
    ),
    homeManifest: optional(
      'HOME_MANIFEST',
      readBootstrap,
      "A manifest that is applied to each account's namespace",
    ),
  }),

  ...readBy(['gateway', 'control-plane'], {
    publicUrl: required('PUBLIC_URL', is.origin('https'), 'Where tenants reach the gateway'),
    egressListen: required(
      'EGRESS_LISTEN',
      is.address,
      "Where the gateway's egress proxy listens for tenant API servers",
    ),
    egressAddress: optional(
      'EGRESS_ADDRESS',
      is.address,
      'The `host:port` at which tenant API servers reach `EGRESS_LISTEN`',
      '`EGRESS_LISTEN`',
    ),
    advertiseAddress: preset(
      'MARKET_ADVERTISE_ADDRESS',
      is.endpointAddress,
      '10.126.0.1',
      "The API server's address on each guest's loopback interface",
    ),
    podRange: preset(
      'POD_RANGE',
      rangeFor('pods'),
      UNNAMED_NETWORK.pods,
      "The pods' range in new clusters: a private `/12`",
    ),
    serviceRange: preset(
      'SERVICE_RANGE',
      rangeFor('services'),
      UNNAMED_NETWORK.services,
      "The Services' range in new clusters: a private `/12` to `/24`",
    ),
    nodeRange: preset(
      'NODE_RANGE',
      rangeFor('nodes'),
      UNNAMED_NETWORK.nodes,
      "The nodes' range in new clusters: a private `/16`",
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
      'How long an unused cluster stays awake, unless it sets its own time: `1s` or more, or `never`',
    ),
    storeEndpoint: required(
      'STORE_ENDPOINT',
      is.origin('https'),
      'The etcd endpoint for new clusters. Changing it does not move existing clusters',
    ),
  }),

  ...readIn('process', ['gateway', 'control-plane'], {
    nodeBundle: optional(
      'NODE_BUNDLE',
      is.file,
      'The node bundle of Kubernetes 1.34, if that version is not in `KUBE_VERSIONS_DIR`',
    ),
    kubeVersionsDir: optional(
      'KUBE_VERSIONS_DIR',
      versionsFolder,
      'A folder with a subfolder for each minor version that is offered, holding its three control plane programs and `node-bundle.tgz`',
    ),
  }),

  ...readIn('kubernetes', ['gateway', 'control-plane'], {
    nodeBundles: required(
      'NODE_BUNDLES',
      bundlesFolder,
      'A folder with the node bundle of each minor version, as `<minor>.tgz`',
    ),
  }),

  ...readBy(['control-plane'], {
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
    storeCaKey: secretFile(required('STORE_CA_KEY', is.pem, 'The private key of `STORE_CA_CERT`')),
    storePassword: secret(required('STORE_PASSWORD', is.text, "The password of etcd's user `root`")),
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
      "How many bytes a second a cluster's lists [may read from etcd](concepts/etcd.md#reads): `1Mi` to `1Ti`",
    ),
    imageQuota: preset(
      'IMAGE_QUOTA',
      is.bytes('1Mi', '1Ti'),
      '4Gi',
      "The most that a cluster's [own images](guides/images.md) may take: `1Mi` to `1Ti`",
    ),
    backupEveryMs: preset(
      'BACKUP_EVERY',
      is.backupInterval,
      '24h',
      'How often a cluster is backed up, unless it sets its own schedule: `1m` or more. `never` or `0` disables that',
    ),
    backupKeep: preset(
      'BACKUP_KEEP',
      is.whole(1, MAX_KEPT_BACKUPS),
      '7',
      'How many stored backups a cluster keeps, unless it sets its own number: 1 to 100',
    ),
  }),

  ...readIn('process', ['control-plane'], {
    controlPlanePorts: required(
      'CONTROL_PLANE_PORTS',
      is.portRange,
      '`first-last`: one loopback port for each running cluster',
    ),
    controlPlaneMemory: optional(
      'CONTROL_PLANE_MEMORY',
      is.bytes('1Gi', '1Ti'),
      '[The most memory](guides/monitoring.md#limits-of-control-planes) for each control plane: `1Gi` to `1Ti`',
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
      "The parent of the control planes' cgroups: its folder, or with cgroup v1 its `cpu` and `memory` folders",
    ),
    kubeApiserver: optional(
      'KUBE_APISERVER',
      is.program,
      'The path of `kube-apiserver` 1.34. It is required with `NODE_BUNDLE`',
    ),
    kubeControllerManager: optional(
      'KUBE_CONTROLLER_MANAGER',
      is.program,
      'The path of `kube-controller-manager` 1.34. It is required with `NODE_BUNDLE`',
    ),
    kubeScheduler: optional(
      'KUBE_SCHEDULER',
      is.program,
      'The path of `kube-scheduler` 1.34. It is required with `NODE_BUNDLE`',
    ),
    backupDir: optional('BACKUP_DIR', is.path, 'Where backups are stored', 'in `STATE_DIR`'),
    diskReserve: optional(
      'DISK_RESERVE',
      is.bytes('1Mi', '1Pi'),
      'The free space that volumes leave on their disk. Stored backups leave twice as much: `1Mi` to `1Pi`',
      '5% of the disk, and at most `4Gi`',
    ),
  }),

  ...readIn('kubernetes', ['control-plane'], {
    archiveUrl: required(
      'ARCHIVE_URL',
      is.origin('https'),
      'The server that keeps stored backups and audit logs',
    ),
    archiveTls: required(
      'ARCHIVE_TLS',
      is.tlsFolder,
      "A folder with the archive's `ca.crt`, and this service's client `tls.crt` and `tls.key`",
    ),
  }),

  ...readBy(['gateway', 'node-market'], {
    plcUrl: preset(
      'PLC_URL',
      is.origin('https', 'http'),
      'https://plc.directory',
      'The PLC directory that resolves `did:plc` identifiers',
    ),
    allowedRanges: list(
      'ALLOWED_RANGES',
      is.cidr,
      'Private address ranges that the service may connect to for a URL in an atproto record or DID document',
    ),
  }),

  ...readBy(['gateway', 'control-plane', 'node-market'], ACCOUNTS),

  ...readBy(['gateway', 'cloud-controller'], {
    acmeDirectory: optional(
      'ACME_DIRECTORY',
      is.httpsUrl,
      "The directory URL of the ACME server that certifies tenants' domains and `ACME_HOST`. Setting it accepts that server's terms of service",
    ),
    acmeCa: optional(
      'ACME_CA',
      is.pem,
      "The CA of the ACME server's own certificate, if that is not publicly trusted",
    ),
    acmeEmail: optional('ACME_EMAIL', is.email, "The contact address of the installation's ACME account"),
    ingressDomain: optional(
      'INGRESS_DOMAIN',
      is.domain,
      "The domain below which each [Ingress](guides/ingress-setup.md) gets its host name. Without it, no Ingress is served. Use another registered domain than the console's",
    ),
    ingressPort: preset(
      'INGRESS_PORT',
      is.whole(1, 65_535),
      '443',
      'The port at which clients reach `INGRESS_TLS_LISTEN`',
    ),
    lbPorts: optional(
      'LB_PORTS',
      is.portRange,
      '`first-last`: the ports for [load balancers](guides/load-balancers.md). Give both services the same',
    ),
  }),

  ...readBy(['cloud-controller'], {
    lbHost: optional(
      'LB_HOST',
      is.host,
      'The name or address at which clients reach `LB_PORTS`. Set it together with `LB_PORTS`',
    ),
    lbSharedAddress: optional(
      'LB_SHARED_ADDRESS',
      is.domainAddress,
      '`domain:port`. Every name under this domain must reach `LB_SHARED_LISTEN` at this port',
    ),
    dnsServers: preset(
      'DNS_SERVERS',
      is.listOf(is.ipAddressAndPort),
      '',
      "The resolvers that are asked for tenants' domain tokens, each as `address:port`. By default they are the host's",
    ),
    domainCheckMs: preset(
      'DOMAIN_CHECK_INTERVAL',
      is.positiveDuration,
      '5m',
      "How often the token in the DNS of a tenant's domain is checked again",
    ),
    lbPerAccount: preset(
      'LB_PER_ACCOUNT',
      is.whole(0, 10_000),
      '5',
      'How many load balancers an account may have: 0 to 10000',
    ),
  }),

  ...readBy(['gateway', 'control-plane', 'secrets'], {
    runtime: preset(
      'RUNTIME',
      is.oneOf('process', 'kubernetes'),
      'process',
      'Whether control planes, volume servers and ESO are `process`es of this host, or pods in `kubernetes`',
    ),
  }),

  ...readBy(['control-plane', 'secrets'], {
    stateDir: required(
      'STATE_DIR',
      is.path,
      'Where the service keeps its files. In the `process` runtime the folder belongs to one host',
    ),
  }),

  ...readIn('process', ['control-plane', 'secrets'], {
    bubblewrap: {
      ...required('BUBBLEWRAP', is.program, 'The path of bubblewrap, which sandboxes volume servers and ESO'),
      fallback: { value: '/usr/bin/bwrap', shown: '`/usr/bin/bwrap`' },
    },
  }),

  ...readIn('kubernetes', ['gateway', 'control-plane', 'secrets'], {
    pods: required(
      'PODS',
      readPods,
      'A file with `images` by minor and program, `resources` by container, a `spec`, and the `image` and `storageClass` of `volumes`. That image runs etcd proxies too',
    ),
  }),

  ...readBy(['secrets'], {
    vaultUrl: required('VAULT_URL', is.origin('https'), 'A Vault or OpenBao server'),
    vaultCaCert: optional(
      'VAULT_CA_CERT',
      is.pemPath,
      "The CA of the vault's certificate, unless that is publicly trusted. The file is reloaded when it changes",
    ),
    vaultToken: secret(
      required(
        'VAULT_TOKEN',
        is.text,
        'A periodic token with [this policy](guides/secrets-setup.md#your-own-vault)',
      ),
    ),

    esoBundle: optional(
      'ESO_BUNDLE',
      esoBundle,
      "The External Secrets Operator's CRDs, plain or gzipped: a file, or a URL that ends in `#sha256=HASH`",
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
      'Whether a cluster runs ESO, unless it chooses itself: `on`, `off`, or `auto` to start it with the first secret',
    ),
  }),

  ...readIn('process', ['secrets'], {
    externalSecrets: optional(
      'EXTERNAL_SECRETS',
      is.program,
      "The path of ESO's program. Set it together with `ESO_BUNDLE`",
    ),
  }),

  ...readIn('kubernetes', ['secrets'], {
    esoImage: optional('ESO_IMAGE', is.text, "ESO's image. Set it with `ESO_BUNDLE`"),
    esoAllowUnconfined: preset(
      'ESO_ALLOW_UNCONFINED',
      is.flag,
      'false',
      "Start ESO even where NetworkPolicies are not enforced, and a tenant's secret store can call into the hosting network",
    ),
  }),

  ...readBy(['gateway', 'scaler', 'node-market'], {
    shapes: shipped(
      'SHAPES',
      (text) => readShapes(is.file(text)),
      DEFAULT_SHAPES,
      'A file of the node shapes that can be rented. Give each service the same file',
    ),
    nodeDisk: optional(
      'NODE_DISK',
      (text) => (is.bytes('256Mi', '64Ti')(text), text),
      'The disk of each shape that has no `disk`: `256Mi` to `64Ti`. Give each service the same',
      '`20Gi`',
    ),
    scalePodsPerNode: optional(
      'SCALE_PODS_PER_NODE',
      is.whole(1, 1_000_000),
      "Caps each shape's `pods`, in the planner and the kubelet alike: 1 to 1000000. Give each service the same",
    ),
  }),

  ...readBy(['gateway', 'scaler'], {
    scaleHoldMs: preset(
      'SCALE_HOLD',
      is.duration,
      '2m',
      'How long an unneeded node is kept before it is released, unless its cluster sets its own hold',
    ),
    scaleMaxNodes: preset(
      'SCALE_MAX_NODES',
      is.whole(1, MAX_NODES_LIMIT),
      '10',
      'The most nodes that a cluster may have, unless it sets its own limit: 1 to 1000',
    ),
  }),

  ...readBy(['gateway', 'node-market'], {
    nodeLifetimeMs: preset(
      'NODE_LIFETIME',
      is.lifetime,
      '24h',
      'How long a node lives, unless its cluster sets its own lifetime: `1m` or more. Give both services the same value',
    ),
  }),

  ...readBy(['node-market'], {
    marketUrl: optional(
      'MARKET_URL',
      is.origin('https', 'http'),
      'Where bidders reach node-market, to push bids and events',
    ),
    bidders: list('MARKET_BIDDER_DIDS', is.did, 'Bidders that the operator trusts'),
    deniedBidders: list('MARKET_DENY_BIDDER_DIDS', is.did, 'Bidders that are never asked, even if trusted'),
    vouchers: list('MARKET_VOUCHER_DIDS', is.did, 'Accounts whose vouches count for every tenant'),
    relays: list(
      'MARKET_RELAYS',
      is.origin('https', 'http'),
      "The atproto relays on which to look for bidders' offerings",
    ),
    streams: list(
      'MARKET_STREAMS',
      is.streamUrl,
      "The Jetstreams (URLs that end in `/subscribe`), relays or PDSes to follow, so that bidders' records are found without waiting for a poll",
    ),
    refreshEveryMs: preset(
      'AUTHORIZATION_REFRESH',
      is.positiveDuration,
      '6h',
      'How often an unused OAuth authorization is refreshed',
    ),
    bidWindowMs: preset('MARKET_BID_WINDOW', is.positiveDuration, '30s', 'How long to wait for a first bid'),
    preferenceWindowMs: preset(
      'MARKET_PREFERENCE_WINDOW',
      is.duration,
      '2s',
      'How long to wait for a bid from a preferred bidder after an acceptable bid has arrived',
    ),
    publishInfra: preset(
      'MARKET_PUBLISH_INFRA',
      is.flag,
      'false',
      "Whether to publish each Infra in its owner's atproto repository",
    ),
    releaseTimeoutMs: preset(
      'MARKET_RELEASE_TIMEOUT',
      is.positiveDuration,
      '5m',
      'How long a release may stay unconfirmed before that is reported',
    ),
    bootTimeoutMs: preset(
      'NODE_BOOT_TIMEOUT',
      is.positiveDuration,
      '10m',
      'How long a NodeClaim may wait for a bidder, and then for its Node to register',
    ),
    joinGraceMs: preset(
      'NODE_JOIN_GRACE',
      is.positiveDuration,
      '1m',
      'How long a registered Node may take to become Ready',
    ),
    lossGraceMs: preset(
      'NODE_LOSS_GRACE',
      is.positiveDuration,
      '1m',
      'How long a Node that was Ready may be NotReady before it counts as lost',
    ),
  }),
};

const groups = Map.groupBy(Object.entries<Setting<unknown>>(CATALOG), ([, { services }]) => services);

/** The catalog's groups of settings, in order. Each is a section of the reference page. */
export const SECTIONS = Array.from(groups, ([services = [], entries]) => ({
  services,
  runtime: entries[0]?.[1].runtime,
  settings: Object.fromEntries(entries),
}));

export type SettingName = keyof typeof CATALOG;
export type Settings<K extends SettingName> = { readonly [P in K]: ReturnType<(typeof CATALOG)[P]['parse']> };
