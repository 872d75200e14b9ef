import { existsSync, statfsSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { dirname } from 'node:path';

/** The disk is the one that holds the folder, or will hold it. */
export function measureMachine(folder: string): { cpus: number; memoryBytes: number; diskBytes: number } {
  if (!existsSync(folder)) return measureMachine(dirname(folder));
  const { blocks, bsize } = statfsSync(folder);
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return { cpus: availableParallelism(), memoryBytes, diskBytes: blocks * bsize };
}
