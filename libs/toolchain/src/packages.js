/**
 * @typedef {object} Package
 * @property {'conda' | 'debian' | 'system'} source `debian` is unpacked into the cache, which needs no root
 *   and starts no service. `system` is installed, because guests or root must find it in the usual place.
 * @property {string} name as its installer knows it
 * @property {readonly string[]} programs
 * @property {{args: string[], fits: RegExp}} [version] decides whether a copy on PATH will do
 * @property {'none' | 'system'} [libraries] the only shared libraries that a copy on PATH may need
 * @property {string} [file] shows that a `system` package with no program is installed
 * @property {true} [cachedOnly] no copy on PATH is looked at
 * @property {'trixie'} [suite] the release of Debian that a `debian` package comes from, whatever this system is
 * @property {true} [metapackage] a `debian` package that only depends on the current `<name>-<version>`
 */

const KUBERNETES = { args: ['--version'], fits: /v1\.34\./ };
/** An API server needs the progress reports of 3.5.13. Debian 12 and conda-forge have only older ones. */
const ETCD_VERSION = /^etcd(ctl)? version: 3\.5\.(1[3-9]|[2-9]\d)/im;

export const DEBIAN_KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/** @type {Package} */
export const NODE = {
  source: 'conda',
  name: 'nodejs>=24.9,<25',
  programs: ['node'],
  version: { args: ['--version'], fits: /^v(24\.(9|\d\d)\.|2[5-9]\.)/ },
};

export const STACK = /** @type {const} @satisfies {Package[]} */ ([
  {
    source: 'conda',
    name: 'kubernetes-server=1.34.3',
    programs: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
    version: KUBERNETES,
  },
  {
    source: 'conda',
    name: 'kubernetes-node=1.34.3',
    programs: ['kubelet', 'kube-proxy'],
    version: KUBERNETES,
  },
  {
    source: 'conda',
    name: 'kubernetes-client=1.34.3',
    programs: ['kubectl'],
    version: { args: ['version', '--client'], fits: /Client Version: v1\.3[3-5]\./ },
  },
  {
    source: 'conda',
    name: 'kubernetes-helm=4.2',
    programs: ['helm'],
    version: { args: ['version', '--short'], fits: /^v4\./m },
  },
  {
    source: 'debian',
    suite: 'trixie',
    name: 'etcd-server',
    programs: ['etcd'],
    version: { args: ['--version'], fits: ETCD_VERSION },
  },
  {
    source: 'debian',
    suite: 'trixie',
    name: 'etcd-client',
    programs: ['etcdctl'],
    version: { args: ['version'], fits: ETCD_VERSION },
  },
  {
    source: 'conda',
    name: 'vault=2.0.1',
    programs: ['vault'],
    version: { args: ['version'], fits: /^Vault v(1\.(1[5-9]|2\d)|2)\./ },
  },
  { source: 'debian', name: 'bubblewrap', programs: ['bwrap'] },
  // runc runs itself again with an empty environment, so a guest can't be told where a private libseccomp is.
  {
    source: 'debian',
    name: 'runc',
    programs: ['runc'],
    version: { args: ['--version'], fits: /version 1\.[1-9]/ },
    libraries: 'system',
  },
  {
    source: 'conda',
    name: 'cni-plugins',
    programs: ['ptp', 'host-local', 'loopback', 'portmap'],
    version: { args: [], fits: /CNI protocol versions supported:.* 1\.0\.0/ },
  },
  {
    source: 'debian',
    name: 'nats-server',
    programs: ['nats-server'],
    version: { args: ['--version'], fits: /v2\.(9|\d\d)\./ },
  },
  {
    source: 'debian',
    name: 'containerd',
    programs: ['containerd', 'containerd-shim-runc-v2', 'ctr'],
    version: { args: ['-v'], fits: /\sv?1\.[67]\./ },
  },
  { source: 'debian', name: 'wireguard-go', programs: ['wireguard-go'] },
  { source: 'debian', name: 'wireguard-tools', programs: ['wg'] },
  {
    source: 'conda',
    name: 'coredns=1.8.4',
    programs: ['coredns'],
    version: { args: ['-version'], fits: /CoreDNS-1\.(8\.[4-9]|9|\d\d)/ },
  },
  // Debian 12's build lacks wget's timeout, so `wget -T` crashes there. The name includes the release, so that a
  // cached copy of Debian 12's build is not used.
  {
    source: 'debian',
    suite: 'trixie',
    name: 'busybox-static/trixie',
    programs: ['busybox'],
    version: { args: ['wget', '--help'], fits: /-T SEC/ },
    libraries: 'none',
  },
  { source: 'system', name: 'iproute2', programs: ['ip'] },
  { source: 'system', name: 'iptables', programs: ['xtables-nft-multi'] },
  { source: 'system', name: 'conntrack', programs: ['conntrack'] },
  { source: 'system', name: 'nftables', programs: ['nft'] },
  { source: 'system', name: 'util-linux', programs: ['unshare', 'pivot_root'] },
  { source: 'system', name: 'mount', programs: ['losetup'] },
  {
    source: 'system',
    name: 'e2fsprogs',
    programs: ['mkfs.ext4', 'mke2fs', 'debugfs', 'e2fsck', 'resize2fs', 'dumpe2fs'],
  },
  { source: 'system', name: 'qemu-utils', programs: ['qemu-nbd', 'qemu-img'] },
  { source: 'system', name: 'qemu-system-common', programs: ['qemu-storage-daemon'] },
  { source: 'system', name: 'libnbd-bin', programs: ['nbdfuse'] },
  { source: 'system', name: 'slirp4netns', programs: ['slirp4netns'] },
  { source: 'system', name: 'curl', programs: ['curl'] },
]);

export const MINOR_PROGRAMS = /** @type {const} */ ([
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
  'kube-proxy',
]);

/**
 * By minor. The server's package brings the node's with it.
 * @type {Record<string, Package>}
 */
export const OLDER_KUBERNETES = {
  1.32: { source: 'conda', name: 'kubernetes-server=1.32.3', programs: MINOR_PROGRAMS, cachedOnly: true },
  1.33: { source: 'conda', name: 'kubernetes-server=1.33.4', programs: MINOR_PROGRAMS, cachedOnly: true },
};

const LIBRARIES = `/lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;

/**
 * Unpacked, since installing the server would create a database and start it. The libraries bring the rest of
 * those that it loads.
 * @type {Package[]}
 */
const POSTGRESQL = [
  {
    source: 'debian',
    name: 'postgresql',
    metapackage: true,
    programs: ['initdb', 'postgres', 'pg_ctl'],
    cachedOnly: true,
  },
  {
    source: 'debian',
    name: 'postgresql-client',
    metapackage: true,
    programs: ['psql', 'pg_isready', 'pg_amcheck'],
    cachedOnly: true,
  },
  { source: 'system', name: 'libpq5', programs: [], file: `${LIBRARIES}/libpq.so.5` },
  { source: 'system', name: 'libxml2', programs: [], file: `${LIBRARIES}/libxml2.so.2` },
  { source: 'system', name: 'libreadline8', programs: [], file: `${LIBRARIES}/libreadline.so.8` },
  { source: 'system', name: 'tzdata', programs: [], file: '/usr/share/zoneinfo/UTC' },
];

/** @type {Package} */
export const PEBBLE = {
  source: 'debian',
  name: 'pebble',
  programs: ['pebble', 'pebble-challtestsrv'],
  cachedOnly: true,
};

export const REGISTRY_TOOLS = /** @type {const} @satisfies {Package[]} */ ([
  { source: 'debian', name: 'docker-registry', programs: ['docker-registry'] },
  { source: 'system', name: 'skopeo', programs: ['skopeo'] },
]);

/** @type {Package[]} */
export const TEST_TOOLS = [
  PEBBLE,
  ...REGISTRY_TOOLS,
  { source: 'system', name: 'chromium', programs: ['chromium'] },
  { source: 'system', name: 'fio', programs: ['fio'] },
  { source: 'conda', name: 'actionlint', programs: ['actionlint'] },
  ...POSTGRESQL,
];

/** @type {Package[]} */
export const COMPILER = [
  { source: 'system', name: 'g++', programs: ['g++'] },
  { source: 'system', name: 'make', programs: ['make'] },
  { source: 'system', name: 'python3', programs: ['python3'] },
];

/** @type {Package[]} */
export const QEMU = [
  { source: 'system', name: 'qemu-system-x86', programs: ['qemu-system-x86_64'] },
  { source: 'system', name: 'qemu-utils', programs: ['qemu-img'] },
  { source: 'system', name: 'genisoimage', programs: ['genisoimage'] },
  { source: 'system', name: 'nftables', programs: ['nft'] },
  { source: 'system', name: 'iproute2', programs: ['ip'] },
  { source: 'system', name: 'util-linux', programs: ['unshare', 'nsenter'] },
  { source: 'system', name: 'slirp4netns', programs: ['slirp4netns'] },
];

/** @type {Package[]} */
export const IMAGE_TOOLS = [
  { source: 'system', name: 'mmdebstrap', programs: ['mmdebstrap'] },
  { source: 'system', name: 'debian-archive-keyring', programs: [], file: DEBIAN_KEYRING },
  { source: 'system', name: 'fdisk', programs: ['sfdisk'] },
  { source: 'system', name: 'e2fsprogs', programs: ['mkfs.ext4'] },
];
