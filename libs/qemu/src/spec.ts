import type { GuestSpec } from '@ebbtide/sandbox';
import type { Image } from './image';
import type { Firewall } from './firewall';

export type Accelerator = 'kvm' | 'tcg';

/** The settings that all VMs on a host share. */
export interface Hypervisor {
  image: Image;
  accelerator: Accelerator;
  /** QEMU's major version. */
  version: number;
}

export interface VmSpec extends Pick<GuestSpec, 'cpus' | 'memoryMiB' | 'diskMiB' | 'notes'> {
  /** A `#cloud-config`, which the guest gets unchanged. */
  userData: string;
  /** By path. Only the guest's root can read them. */
  files: Record<string, string>;
  /** From `makeCacheDisk`. */
  cacheDisk?: string;
  bridge: string;
  /** In the /24 that the bridge serves. The VM's calls on the bridge come from it. */
  address: string;
  firewall: Firewall;
}
