import { availableParallelism, totalmem } from 'node:os';
import { measureDisk } from '@ebbtide/sandbox';

/** `diskBytes` is the size of the file system that holds the folder, or will hold it once it is created. */
export function measureMachine(folder: string): { cpus: number; memoryBytes: number; diskBytes: number } {
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return { cpus: availableParallelism(), memoryBytes, diskBytes: measureDisk(folder).totalBytes };
}
