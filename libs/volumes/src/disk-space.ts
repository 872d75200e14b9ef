import { statfsSync } from 'node:fs';

const USUAL_RESERVE = { share: 0.05, mostBytes: 4 * 2 ** 30 };

export interface DiskSpace {
  /** The free bytes above the reserve. Negative if something else has used part of the reserve. */
  room: number;
  total: number;
}

/** Measures the disk that holds a folder. Volumes and backups leave the reserve free, since etcd may share the disk. */
export function diskSpaceOf(folder: string, reserve: number | undefined): DiskSpace {
  const { bsize, blocks, bavail } = statfsSync(folder);
  const total = blocks * bsize;
  return { room: bavail * bsize - reserveOf(total, reserve), total };
}

/** The configured reserve, or else the default for a disk of this size. */
export function reserveOf(total: number, reserve: number | undefined): number {
  return reserve ?? Math.min(USUAL_RESERVE.mostBytes, Math.floor(total * USUAL_RESERVE.share));
}
