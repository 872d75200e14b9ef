import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { run } from '@ebbtide/processes';

/** What guests' disks leave free. It exceeds what an installation on the same disk needs to go on storing backups. */
const LEFT_FREE = { share: 0.12, mostBytes: 9 * 2 ** 30 };
const BTRFS = 0x9123683e;

export function leftFreeOf(totalBytes: number): number {
  return Math.min(LEFT_FREE.mostBytes, totalBytes * LEFT_FREE.share);
}

/** Measures the file system that holds the folder, or will hold it once it is created. */
export function measureDisk(folder: string): { totalBytes: number; roomMiB: number } {
  if (!fs.existsSync(folder)) return measureDisk(dirname(folder));
  const { blocks, bavail, bsize } = fs.statfsSync(folder);
  const totalBytes = blocks * bsize;
  const room = bavail * bsize - leftFreeOf(totalBytes);
  return { totalBytes, roomMiB: Math.max(0, Math.floor(room / 2 ** 20)) };
}

/** Creates a file of zeros whose blocks are all allocated, so that writing to it never needs free space. */
export async function allocateFile(path: string, sizeMiB: number): Promise<void> {
  fs.writeFileSync(path, '', { mode: 0o600, flag: 'wx' });
  try {
    // Otherwise btrfs needs a new block whenever one is overwritten.
    if (fs.statfsSync(path).type === BTRFS) await run('chattr', ['+C', path]);
    await run('fallocate', [`--length=${sizeMiB}M`, path]);
  } catch (error) {
    // After a failure, the file holds all the space that there was.
    fs.rmSync(path, { force: true });
    throw error;
  }
}
