import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ensureRecord, StackFolder } from '@ebbtide/local-stack';
import { defaultMinor } from '@ebbtide/toolchain';
import { Disk } from '../support/disk';

/** The data folders of etcd, of the vault, and of the services, which have control planes, volumes and the archive. */
const INSTALLATION_FOLDERS = ['etcd', 'vault', 'gateway'];

export interface Disks {
  installation: Disk;
  /** For the bidders with their guests, the PDS, the PLC, and the stack's logs and pid files. */
  market: Disk;
}

/** Does the work with the folder for a new stack, whose installation has a disk of its own. */
export async function withDisks(work: (dir: string, disks: Disks) => Promise<void>) {
  const installation = await Disk.create('4G');
  try {
    // It has room for what the bidders promise their guests.
    const market = await Disk.create('400G');
    try {
      const folder = new StackFolder(join(market.path, 'stack'));
      await ensureRecord(folder, [defaultMinor()]);
      mkdirSync(folder.data(), { mode: 0o700 });
      for (const name of INSTALLATION_FOLDERS) {
        mkdirSync(join(installation.path, name), { mode: 0o700 });
        symlinkSync(join(installation.path, name), folder.data(name));
      }
      await work(folder.path, { installation, market });
    } finally {
      await market.remove();
    }
  } finally {
    await installation.remove();
  }
}
