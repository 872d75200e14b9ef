/** Where things are in a guest. */
export const GUEST = {
  /** Written by the user data. */
  boot: '/etc/ebbtide/boot.json',
  gatewayCa: '/etc/ebbtide/gateway-ca.pem',
  fetchedBundles: '/opt/ebbtide',
  state: '/var/lib/ebbtide',
  /** A reboot clears this folder. */
  run: '/run/ebbtide',
  /** A node is Ready once this has a file, so after a reboot it must be empty. */
  cni: '/run/ebbtide/cni',
  /** containerd's settings for each registry, which the agent writes. */
  registryHosts: '/run/ebbtide/registries',
  logs: '/var/log/ebbtide',
  agentLog: '/var/log/ebbtide/agent.log',
  containerdSocket: '/run/containerd/containerd.sock',
  /**
   * A provider may offer this read-only: `sha256/<hash>/` holds the unpacked archive with that hash, and
   * `images/*.tar` are container images.
   */
  providerCache: '/var/cache/provider',
  /**
   * Exists if a v1 cgroup limits the guest's memory: the `cgroup.procs` of an unlimited one, for write-back processes.
   */
  flushers: '/run/provider/flushers',
} as const;

/** The folder of a bundle's archive that holds its files under xz. A bundle that is ready to run has none left there. */
export const PACKED = 'packed';

/** This folder exists until the last part of the bundle has been verified and unpacked. */
export function incomingFolderOf(bundle: string): string {
  return `${bundle}.part`;
}

/** What every bidder puts in its guests, by the market's convention. */
export const BIDDER = {
  acceptFile: '/root/secrets/publicdomainrelay.com/market/accept.json',
  /** If a bid's `to_issue` has this value, `loginScript` gets the guest's workload tokens. */
  openBao: 'openbao-identity-oidc',
  loginScript: '/usr/local/bin/guest-login.sh',
  /** If `to_issue` has this value, the guest can't call its bidder, and `token_path` holds its one workload token. */
  preissued: 'preissued-token',
  /** How long to wait for one token. Left alone, the login script retries for up to 12 minutes. */
  tokenSeconds: 15,
} as const;

/** Readiness endpoints, on ports that a tenant's host-network pods are unlikely to need. */
export const PROBES = { kubeProxy: '127.0.0.1:10256', coreDns: '127.0.0.1:61824' } as const;

export const PAUSE_IMAGE = 'ebbtide.local/pause:1';

/** The agent's settings, which come from the guest's user data. They are public. */
export interface BootInfo {
  gateway: string;
  /** The CA of the gateway's certificate, unless the system trusts it. */
  ca?: string;
  claimUid: string;
  audience: string;
}
