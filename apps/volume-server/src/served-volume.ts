import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { KeyedMutex } from '@ebbtide/concurrency';
import { EbbtideError, messageOf, type VolumeProblem } from '@ebbtide/sdk';
import { BLOCK_BYTES, type Block, type ServerOrder, type ServerReport } from '@ebbtide/volumes';
import { DISK_FULL, type Image } from './image';
import type { Write } from './nbd-frames';
import { NbdSession } from './nbd-session';
import { Snapshot } from './snapshot';

const ROOM_POLL_MS = 250;
/** A fault that has not recurred for this long is over. A stalled node retries its write much sooner. */
const FAULT_MEMORY_MS = 45_000;
/** The most disk space that a new file system uses. */
const EMPTY_IMAGE_BYTES = 32 * BLOCK_BYTES;

/** The image, with the one connection that may write it and the snapshots that are being read. */
export class ServedVolume {
  private readonly mutex = new KeyedMutex();
  private readonly snapshots = new Set<Snapshot>();
  private generation = 0;
  private attachment: string | undefined;
  private session: NbdSession | undefined;
  private replacing = false;
  private fault: { problem: VolumeProblem; at: number } | undefined;

  constructor(private readonly image: Image) {}

  async report(): Promise<ServerReport> {
    const [image, disk] = [await this.image.measure(), this.image.space()];
    const recent =
      this.fault && performance.now() - this.fault.at < FAULT_MEMORY_MS ? this.fault.problem : undefined;
    const full = disk.room < (image ? BLOCK_BYTES : EMPTY_IMAGE_BYTES);
    const problem = full
      ? ({ reason: 'DiskFull', message: `${DISK_FULL} Until then, writes wait.` } as const)
      : recent;
    return { image, attachment: this.attachment, disk, problem };
  }

  apply({ generation, size, create, attachment }: ServerOrder): Promise<ServerReport> {
    return this.exclusively(async () => {
      if (generation < this.generation || this.replacing) return this.report();
      this.generation = generation;
      if (attachment !== this.attachment) await this.detach();
      const before = await this.image.measure();
      if (!before && create && this.image.hasRoomFor(EMPTY_IMAGE_BYTES)) await this.image.create(size);
      if (before && before.size < size) await this.image.enlarge(size);
      // qemu-nbd would keep the old size, or go on writing to a file that was removed.
      if (!before || before.size < size) await this.detach();
      if (await this.image.measure()) this.attachment = attachment;
      return this.report();
    });
  }

  /** The previous connection is ended first, so that none of its writes can land after a write of the new one. */
  connect(attachment: string, accept: () => Socket): Promise<void> {
    return this.exclusively(async () => {
      if (attachment !== this.attachment)
        throw new EbbtideError('conflict', "The volume's server does not serve this attachment now.");
      await this.session?.end();
      this.session = new NbdSession(this.image.path, accept(), {
        beforeWrite: (write, signal) => this.admit(write, signal),
        beforeReply: async () => {
          for (const snapshot of this.snapshots) await snapshot.beforeReply();
        },
        failed: (cause) => this.recordFault(cause),
      });
    });
  }

  /** Writes are blocked until the snapshot is thawed. */
  async snapshot(): Promise<Snapshot> {
    const snapshot: Snapshot = new Snapshot(this.image, () => this.snapshots.delete(snapshot));
    try {
      await this.exclusively(async () => {
        if (this.replacing) throw new EbbtideError('conflict', 'The volume is being restored.');
        this.snapshots.add(snapshot);
        await snapshot.open();
      });
      return snapshot;
    } catch (error) {
      await snapshot[Symbol.asyncDispose]();
      throw error;
    }
  }

  /**
   * Replaces the volume's contents during a restore. The volume must be detached until the restore has finished.
   * Snapshots are closed first, since an open one would keep the old image's disk space in use.
   */
  async replaceImage(size: number, blocks: AsyncIterable<Block>, count: number): Promise<ServerReport> {
    await this.exclusively(async () => {
      if (this.attachment || this.replacing)
        throw new EbbtideError('conflict', 'The volume is attached to a node, or is being restored already.');
      for (const snapshot of this.snapshots) await snapshot.close('The volume is being restored.');
      this.replacing = true;
    });
    await this.image.replace(size, blocks, count).finally(() => (this.replacing = false));
    return this.report();
  }

  private async detach(): Promise<void> {
    this.attachment = undefined;
    await this.session?.end();
    this.session = undefined;
  }

  private async admit(write: Write, signal: AbortSignal): Promise<void> {
    while (write.allocates && !this.image.hasRoomFor(Math.max(BLOCK_BYTES, write.length))) {
      for (const snapshot of this.snapshots) await snapshot.failIfHoldingCopies();
      await sleep(ROOM_POLL_MS, undefined, { signal });
    }
    for (const snapshot of this.snapshots) await snapshot.beforeWrite(write, signal);
  }

  private recordFault(cause: unknown): void {
    const message = `The installation's disk fails, so reads and writes wait: ${messageOf(cause)}`;
    this.fault = { problem: { reason: 'DiskFailing', message }, at: performance.now() };
  }

  private exclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.mutex.run('volume', work);
  }
}
