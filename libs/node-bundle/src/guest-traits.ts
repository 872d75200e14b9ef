import { accessSync, constants, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The ways in which guests differ that decide a node's settings. */
export interface GuestTraits {
  /** systemd is process 1, and so manages the cgroups. */
  systemd: boolean;
  /** The guest may change settings of the whole kernel. A guest in namespaces shares them with its host. */
  ownsKernel: boolean;
  /** The guest may make its processes the last that the kernel's OOM killer picks. */
  lowersOomScores: boolean;
  /** containerd finds what it needs to confine containers with AppArmor, and then does so by itself. */
  appArmor: 'usable' | 'no parser' | 'not in the kernel';
}

/** What a sandbox guest has, for the scripts that are written before it boots. */
export const SANDBOX_TRAITS: GuestTraits = {
  systemd: false,
  ownsKernel: false,
  lowersOomScores: false,
  appArmor: 'not in the kernel',
};

/** A privileged container can write to both file systems, but this sysctl exists only in the host's network namespace. */
const KERNEL_SETTINGS = ['proc/sys/net/core/netdev_max_backlog', 'sys/module'];
const CAP_SYS_RESOURCE = 1n << 24n;

export function readGuestTraits(root = '/'): GuestTraits {
  const has = (path: string): boolean => existsSync(join(root, path));
  const ownsKernel = KERNEL_SETTINGS.every((path) => isWritable(join(root, path)));
  const [, capabilities = '0'] =
    /^CapEff:\s*(\w+)/m.exec(readFileSync(join(root, 'proc/self/status'), 'utf8')) ?? [];
  const parser = has('sbin/apparmor_parser') ? 'usable' : 'no parser';
  return {
    systemd: has('run/systemd/system'),
    ownsKernel,
    // On a shared kernel, the host's own programs would be killed first.
    lowersOomScores: ownsKernel && (BigInt(`0x${capabilities}`) & CAP_SYS_RESOURCE) !== 0n,
    appArmor: has('sys/kernel/security/apparmor') ? parser : 'not in the kernel',
  };
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
