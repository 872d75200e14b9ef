import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { spool } from '@ebbtide/backup';
import { KeyedMutex } from '@ebbtide/concurrency';
import { BLOCK_BYTES, type Block } from '@ebbtide/volumes';
import { DISK_FULL, type Image } from './image';
import type { Write } from './nbd-frames';

const ZEROS = Buffer.alloc(BLOCK_BYTES);
/** The disk space above the reserve that a snapshot's copies leave free for pods' writes. */
const MARGIN = { share: 0.02, leastBytes: 8 * BLOCK_BYTES, mostBytes: 2 ** 30 };

/**
 * A copy-on-write snapshot of the image: a block that has not been read yet is copied before a write to it proceeds. A
 * write that was in progress may or may not be included, as after a power cut.
 */
export class Snapshot implements AsyncDisposable {
  size = 0;
  private readonly thawed = Promise.withResolvers<undefined>();
  private readonly mutex = new KeyedMutex();
  /** The blocks with data that have not been read, by index. The value is the position of the block's copy, if any. */
  private readonly unread = new Map<number, number | undefined>();
  private readonly freeSlots: number[] = [];
  private slots = 0;
  private file: fs.FileHandle | undefined;
  private copies: fs.FileHandle | undefined;
  private failure: unknown;

  constructor(
    private readonly image: Image,
    private readonly onClose: () => void,
  ) {}

  async open(): Promise<void> {
    this.file = await fs.open(this.image.path);
    this.size = (await this.file.stat()).size;
    for await (const { start, length } of dataExtentsOf(this.image.path))
      for (const index of indexesOf(start, length)) this.unread.set(index, undefined);
  }

  thaw(): void {
    this.thawed.resolve(undefined);
  }

  /** If a copy fails, the snapshot fails, and the write proceeds. */
  async beforeWrite({ offset, length }: Write, signal: AbortSignal): Promise<void> {
    await this.thawed.promise;
    for (const index of indexesOf(offset, length)) {
      signal.throwIfAborted();
      if (this.needsCopy(index))
        await this.exclusively(() => this.copyAside(index).catch((error) => this.fail(error)));
    }
  }

  /**
   * A write in progress may be missing from this snapshot, so its reply waits until all volumes have their snapshots.
   */
  beforeReply(): Promise<void> {
    return this.thawed.promise;
  }

  async *blocks(): AsyncGenerator<Block> {
    for (const index of [...this.unread.keys()]) {
      const data = await this.exclusively(() => this.takeBlock(index));
      if (!data.equals(ZEROS)) yield { index, data };
    }
    if (this.failure) throw this.failure;
  }

  /** Gives up the snapshot, to free the space of its copies for a write that has no room. */
  async failIfHoldingCopies(): Promise<void> {
    if (this.copies) await this.exclusively(() => this.fail(new Error(DISK_FULL)));
  }

  /** The snapshot's reader fails with this reason. */
  async close(reason: string): Promise<void> {
    this.thaw();
    await this.exclusively(() => this.fail(new Error(reason))).finally(this.onClose);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close('The snapshot is closed.');
  }

  private hasRoomForCopy(): boolean {
    const { room, total } = this.image.space();
    return room >= Math.min(MARGIN.mostBytes, Math.max(MARGIN.leastBytes, total * MARGIN.share));
  }

  private needsCopy(index: number): boolean {
    return this.unread.has(index) && this.unread.get(index) === undefined;
  }

  private async copyAside(index: number): Promise<void> {
    if (!this.needsCopy(index)) return;
    if (this.freeSlots.length === 0 && !this.hasRoomForCopy()) throw new Error(DISK_FULL);
    this.copies ??= await spool(this.image.folder, []);
    const slot = this.freeSlots.pop() ?? this.slots++;
    const data = await readBlock(this.file, index);
    const { bytesWritten } = await this.copies.write(data, 0, BLOCK_BYTES, slot * BLOCK_BYTES);
    if (bytesWritten < BLOCK_BYTES) throw new Error(DISK_FULL);
    this.unread.set(index, slot);
  }

  private async takeBlock(index: number): Promise<Buffer> {
    if (this.failure) throw this.failure;
    const slot = this.unread.get(index);
    const data = await (slot === undefined ? readBlock(this.file, index) : readBlock(this.copies, slot));
    if (slot !== undefined) this.freeSlots.push(slot);
    this.unread.delete(index);
    return data;
  }

  /**
   * Closes the files at once, since the reader may not return for hours. That also frees the unlinked file of copies.
   */
  private async fail(error: unknown): Promise<void> {
    this.failure ??= error;
    this.unread.clear();
    const files = [this.file, this.copies];
    this.file = this.copies = undefined;
    await Promise.allSettled(files.flatMap((file) => file?.close() ?? []));
  }

  private exclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.mutex.run('blocks', work);
  }
}

function* indexesOf(offset: number, length: number): Generator<number> {
  for (let index = Math.floor(offset / BLOCK_BYTES); index * BLOCK_BYTES < offset + length; index++)
    yield index;
}

async function readBlock(file: fs.FileHandle | undefined, index: number): Promise<Buffer> {
  const read = await file?.read(Buffer.allocUnsafe(BLOCK_BYTES), { position: index * BLOCK_BYTES });
  if (read?.bytesRead !== BLOCK_BYTES) throw new Error('A block of the image could not be read whole.');
  return read.buffer;
}

type Extent = { start: number; length: number; zero?: boolean };

/** Node has no API for a file's holes, so this reads qemu-img's list, which has one extent on each line. */
async function* dataExtentsOf(path: string): AsyncGenerator<Extent> {
  const args = ['map', '--force-share', '-f', 'raw', '--output=json', path];
  const child = spawn('qemu-img', args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const exit = once(child, 'close').catch(() => [undefined]);
  for await (const line of createInterface(child.stdout)) {
    const extent = JSON.parse(/\{.*\}/.exec(line)?.[0] ?? '{}') as Extent;
    if (extent.zero === false) yield extent;
  }
  if ((await exit)[0] !== 0) throw new Error('qemu-img could not map the image.');
}
