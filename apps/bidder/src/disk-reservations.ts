import { KeyedMutex } from '@ebbtide/concurrency';
import { formatSize } from '@ebbtide/market';
import { measureDisk } from '@ebbtide/sandbox';

/** Decides whether the host has room for a guest's disk. Reserved disks are allocated files, so the host keeps the total. */
export class DiskReservations {
  private readonly mutex = new KeyedMutex();

  constructor(private readonly guestsDir: string) {}

  whyFull(diskMiB: number): string | undefined {
    if (diskMiB <= measureDisk(this.guestsDir).roomMiB) return undefined;
    return `too little of its disk is free for a guest of ${formatSize(diskMiB * 2 ** 20)}`;
  }

  /** One at a time, since two that are allocated together could each take half of the room, and both fail. */
  reserve(diskMiB: number, allocate: () => Promise<void>): Promise<string | undefined> {
    return this.mutex.run('disk', async () => {
      const full = this.whyFull(diskMiB);
      if (full === undefined) await allocate();
      return full;
    });
  }
}
