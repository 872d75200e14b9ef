import { currentCatalogue } from './catalogue-file.js';
import { minorOf, releaseOf } from './catalogue.js';
import { hasConda } from './sources.js';

/** @import { ProgramName, Release, VersionRange } from './catalogue.js' */
/** @typedef {Release & {members?: readonly string[]}} PackedRelease with `members`, only those programs are unpacked */

/**
 * @typedef {object} Package
 * @property {'conda' | 'debian' | 'system' | 'maker'} source `debian` is unpacked into the cache, which needs no root
 *   and starts no service. `system` is installed, because guests or root must find it in the usual place. `maker` has
 *   only its `release`.
 * @property {string} name as its installer knows it
 * @property {readonly string[]} programs
 * @property {PackedRelease} [release] its maker's own download, which can take the package's place
 * @property {{args: readonly string[], accepts?: VersionRange, exactly?: string, prints?: RegExp}} [version] decides
 *   whether a copy will do, from what it prints when it is given `args`
 * @property {'none' | 'system'} [libraries] the only shared libraries that a copy on PATH may need
 * @property {string} [file] shows that a `system` package with no program is installed
 * @property {true} [cachedOnly] no copy on PATH is looked at
 * @property {'trixie'} [suite] the release of Debian that a `debian` package comes from, whatever this system is
 * @property {true} [metapackage] a `debian` package that only depends on the current `<name>-<version>`
 */

export const DEBIAN_KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

export const CURL = /** @type {const} */ ({ source: 'system', name: 'curl', programs: ['curl'] });
/** @type {Package} */
export const UNZIP = { source: 'debian', name: 'unzip', programs: ['unzip'] };
/** @type {Package} */
export const CA_CERTIFICATES = {
  source: 'system',
  name: 'ca-certificates',
  programs: [],
  file: '/etc/ssl/certs/ca-certificates.crt',
};

const KUBERNETES = /** @type {const} */ ([
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
  'kube-proxy',
]);

/**
 * The part of a package that the catalogue decides.
 * @param {ProgramName} name
 * @param {string[]} args make it print its version
 * @returns {Omit<Package, 'programs'>}
 */
function catalogued(name, args) {
  const { conda, accepts } = currentCatalogue().programs[name];
  return {
    source: conda ? 'conda' : 'maker',
    name: conda ?? name,
    release: releaseOf(name),
    version: { args, accepts },
  };
}

/**
 * @param {string} minor
 * @param {string} condaName
 * @returns {Omit<Package, 'programs'>}
 */
function kubernetes(minor, condaName) {
  const { version, conda } = minorOf(minor);
  return {
    source: conda ? 'conda' : 'maker',
    name: `${condaName}=${conda ?? version}`,
    // The rest of the archive is a gigabyte of container images and other programs.
    release: { ...releaseOf('kubernetes', { version }), members: [...KUBERNETES, 'kubectl'] },
  };
}

/**
 * The versions whose minor version is at most `skew` away from this one's.
 * @param {string} version
 * @returns {VersionRange}
 */
function near(version, skew = 0) {
  const [major, minor] = version.split('.');
  return { from: `${major}.${Number(minor) - skew}`, below: `${major}.${Number(minor) + skew + 1}` };
}

/** @returns {Package} */
export function nodePackage() {
  return { ...catalogued('node', ['--version']), programs: ['node'] };
}

/**
 * The programs that depend on the Kubernetes minor version.
 * @param {string} minor
 */
export function minorPackages(minor) {
  const { conda, containerd } = minorOf(minor);
  // A distribution's containerd is too old for the minor versions that came after conda-forge's.
  const isPackaged = conda !== undefined && hasConda();
  return /** @type {const} @satisfies {Package[]} */ ([
    {
      // conda-forge's server package brings the node's with it.
      ...kubernetes(minor, 'kubernetes-server'),
      programs: KUBERNETES,
      version: { args: ['--version'], accepts: near(minor) },
    },
    {
      source: isPackaged ? 'debian' : 'maker',
      // Before 1.7.3, which includes Debian 12's build, containerd drops the output that it has not yet read when a
      // container exits. Before 1.7.10, it ignores the label that pins an image.
      suite: 'trixie',
      name: 'containerd/trixie',
      programs: ['containerd', 'containerd-shim-runc-v2', 'ctr'],
      release: releaseOf('containerd', { version: containerd }),
      version: {
        args: ['-v'],
        accepts: isPackaged ? currentCatalogue().programs.containerd.accepts : near(containerd),
      },
    },
  ]);
}

/** @param {string} minor the stack's newest */
export function stackPackages(minor) {
  // An API server needs the progress reports of etcd 3.5.13. Debian 12 and conda-forge have only older ones.
  const etcd = /** @type {const} */ ({ source: 'debian', suite: 'trixie' });
  return /** @type {const} @satisfies {Package[]} */ ([
    ...minorPackages(minor),
    {
      ...kubernetes(minor, 'kubernetes-client'),
      programs: ['kubectl'],
      version: { args: ['version', '--client'], accepts: near(minor, 1) },
    },
    { ...catalogued('helm', ['version', '--short']), programs: ['helm'] },
    { ...catalogued('etcd', ['--version']), ...etcd, name: 'etcd-server', programs: ['etcd'] },
    { ...catalogued('etcd', ['version']), ...etcd, name: 'etcd-client', programs: ['etcdctl'] },
    { ...catalogued('vault', ['version']), programs: ['vault'] },
    {
      ...catalogued('nats', ['--version']),
      source: 'debian',
      name: 'nats-server',
      programs: ['nats-server'],
    },
    { ...catalogued('coredns', ['-version']), programs: ['coredns'] },
    // runc runs itself again with an empty environment, so a guest can't be told where a private libseccomp is.
    { ...catalogued('runc', ['--version']), source: 'debian', programs: ['runc'], libraries: 'system' },
    {
      ...catalogued('cni-plugins', []),
      programs: ['ptp', 'host-local', 'loopback', 'portmap'],
      // Packagers' builds do not know their own version.
      version: { args: [], prints: /CNI protocol versions supported:.* 1\.0\.0/ },
    },
    ...FROM_DEBIAN,
  ]);
}

/** The stack's programs whose makers publish only source code. */
export const FROM_DEBIAN = /** @type {const} @satisfies {Package[]} */ ([
  { source: 'debian', name: 'bubblewrap', programs: ['bwrap'] },
  { source: 'debian', name: 'wireguard-go', programs: ['wireguard-go'] },
  { source: 'debian', name: 'wireguard-tools', programs: ['wg'] },
  // Debian 12's build lacks wget's timeout, so `wget -T` crashes there. The name includes the release, so that a
  // cached copy of Debian 12's build is not used.
  {
    source: 'debian',
    suite: 'trixie',
    name: 'busybox-static/trixie',
    programs: ['busybox'],
    version: { args: ['wget', '--help'], prints: /-T SEC/ },
    libraries: 'none',
  },
  { source: 'system', name: 'iproute2', programs: ['ip'] },
  { source: 'system', name: 'iptables', programs: ['xtables-nft-multi'] },
  { source: 'system', name: 'conntrack', programs: ['conntrack'] },
  { source: 'system', name: 'nftables', programs: ['nft'] },
  { source: 'system', name: 'util-linux', programs: ['unshare', 'pivot_root', 'setpriv'] },
  { source: 'system', name: 'mount', programs: ['losetup'] },
  {
    source: 'system',
    name: 'e2fsprogs',
    programs: ['mkfs.ext4', 'mke2fs', 'debugfs', 'e2fsck', 'resize2fs', 'dumpe2fs'],
  },
  { source: 'system', name: 'qemu-utils', programs: ['qemu-nbd', 'qemu-img'] },
  { source: 'system', name: 'qemu-system-common', programs: ['qemu-storage-daemon'] },
  { source: 'system', name: 'libnbd-bin', programs: ['nbdfuse'] },
  { source: 'system', name: 'xz-utils', programs: ['xz'] },
  { source: 'system', name: 'slirp4netns', programs: ['slirp4netns'] },
  CURL,
]);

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

/** @returns {Package[]} */
export function testTools() {
  return [
    PEBBLE,
    ...REGISTRY_TOOLS,
    { source: 'system', name: 'chromium', programs: ['chromium'] },
    { source: 'system', name: 'fio', programs: ['fio'] },
    { ...catalogued('actionlint', ['--version']), programs: ['actionlint'] },
    ...POSTGRESQL,
  ];
}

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
