import { existsSync, statfsSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { dirname } from 'node:path';

/** `diskBytes` is the size of the file system that holds the folder, or will hold it once it is created. */
export function measureMachine(folder: string): { cpus: number; memoryBytes: number; diskBytes: number } {
  if (!existsSync(folder)) return measureMachine(dirname(folder));
  const { blocks, bsize } = statfsSync(folder);
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return { cpus: availableParallelism(), memoryBytes, diskBytes: blocks * bsize };
}
