import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SYSTEM_PATH } from './spec';

const PACKAGES = { ip: 'iproute2', unshare: 'util-linux', 'mkfs.ext4': 'e2fsprogs' };

/** The system packages without which no guest could boot here. */
export function missingPackages(egress: boolean): string[] {
  return Object.entries({ ...PACKAGES, ...(egress && { slirp4netns: 'slirp4netns' }) })
    .filter(([program]) => !SYSTEM_PATH.split(':').some((folder) => existsSync(join(folder, program))))
    .map(([, name]) => name);
}
