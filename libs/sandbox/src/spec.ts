import type { CloudConfig } from './cloud-config';

export interface GuestSpec {
  cpus: number;
  memoryMiB: number;
  diskMiB: number;
  cloudConfig: CloudConfig;
  network: {
    bridge: string;
    /** In a /24 that the bridge serves. */
    address: string;
    /** Whether the guest reaches the outside, through NAT. */
    egress: boolean;
    /** Whether it reaches other guests on the bridge. The default is that it does not. */
    neighbours?: boolean;
  };
  /** A folder that the guest sees, read-only, at `/var/cache/provider`. */
  cacheDir?: string;
  /** Labels that are shown when guests are listed. Anyone on the host can read them. */
  notes?: Record<string, string>;
}

export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
export const GUEST_ENV = { PATH: SYSTEM_PATH, HOME: '/root' };
