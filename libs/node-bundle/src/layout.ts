/** Where things are in a guest. */
export const GUEST = {
  /** Written by the user data. */
  boot: '/etc/ebbtide/boot.json',
  gatewayCa: '/etc/ebbtide/gateway-ca.pem',
  fetchedBundles: '/opt/ebbtide',
  state: '/var/lib/ebbtide',
  logs: '/var/log/ebbtide',
  containerdSocket: '/run/containerd/containerd.sock',
  /**
   * A provider may offer this read-only: `sha256/<hash>/` holds the unpacked archive with that hash, and
   * `images/*.tar` are container images.
   */
  providerCache: '/var/cache/provider',
} as const;

export const PAUSE_IMAGE = 'ebbtide.local/pause:1';

/** What the user data tells the agent. It is public. */
export interface BootInfo {
  gateway: string;
  /** The CA of the gateway's certificate, unless the system trusts it. */
  ca?: string;
  claimUid: string;
  audience: string;
}
