import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, syncFolder } from '@ebbtide/files';
import { run } from '@ebbtide/processes';
import { EbbtideError } from '@ebbtide/sdk';
import {
  BLOCK_BYTES,
  diskSpaceOf,
  IMAGE_FILE,
  writeBlock,
  type Block,
  type DiskSpace,
  type ServerReport,
} from '@ebbtide/volumes';

/** The full list of ext4 features, so that a newer mke2fs adds none that a guest's kernel or programs lack. */
const FEATURES =
  'none,has_journal,ext_attr,resize_inode,dir_index,filetype,extent,64bit,flex_bg,sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum';
/** A new sparse file reads as zeros, so the inode tables and the journal need not be written. */
const MKFS = [
  ...['-q', '-F', '-t', 'ext4', '-b', '4096', '-I', '256', '-i', '16384', '-m', '0', '-O', FEATURES],
  ...['-E', 'lazy_itable_init=1,lazy_journal_init=1,root_owner=0:0'],
];
/** Makes the root folder writable by any user, and empty, as some databases require. */
const ROOT_FOLDER = 'rmdir lost+found\nset_inode_field / mode 040777\n';

export const DISK_FULL =
  "The installation's disk has no room for this volume. Its operator must free some space.";

/** The volume's image file. It is built under another name and renamed, so it is never incomplete. */
export class Image {
  readonly path: string;
  private readonly draft: string;

  constructor(
    readonly folder: string,
    private readonly reserve: number | undefined,
  ) {
    this.path = join(folder, IMAGE_FILE);
    this.draft = join(folder, 'draft.raw');
  }

  space(): DiskSpace {
    return diskSpaceOf(this.folder, this.reserve);
  }

  hasRoomFor(bytes: number): boolean {
    return this.space().room >= bytes;
  }

  /** The image's size and disk usage. Undefined only if there is no image. */
  async measure(): Promise<ServerReport['image']> {
    try {
      const { size, blocks } = await fs.stat(this.path);
      return { size, usedBytes: blocks * 512 };
    } catch (error) {
      if (hasCode(error, 'ENOENT')) return undefined;
      throw error;
    }
  }

  /** The only place where a file system is made. No node ever formats one. */
  create(size: number): Promise<void> {
    return this.publish(size, async () => {
      await run('mke2fs', [...MKFS, this.draft]);
      await run('debugfs', ['-w', '-f', '-', this.draft], { input: ROOT_FOLDER });
    });
  }

  async enlarge(size: number): Promise<void> {
    await using file = await fs.open(this.path, 'r+');
    await file.truncate(size);
    await file.sync();
  }

  /** The old image is kept until the new one is complete, unless there is room for `count` blocks only without it. */
  async replace(size: number, blocks: AsyncIterable<Block>, count: number): Promise<void> {
    const [needed, used] = [count * BLOCK_BYTES, (await this.measure())?.usedBytes ?? 0];
    if (!this.hasRoomFor(needed - used)) throw new EbbtideError('unavailable', DISK_FULL);
    if (count > 0 && !this.hasRoomFor(needed)) await fs.rm(this.path, { force: true });
    await this.publish(size, async (file) => {
      for await (const block of blocks) {
        if (block.index * BLOCK_BYTES >= size)
          throw new EbbtideError('invalid', "A block lies past the volume's end.");
        if (!this.hasRoomFor(BLOCK_BYTES)) throw new EbbtideError('unavailable', DISK_FULL);
        await writeBlock(file, block);
      }
    });
  }

  removeDraft(): Promise<void> {
    return fs.rm(this.draft, { force: true });
  }

  private async publish(size: number, fill: (draft: fs.FileHandle) => Promise<void>): Promise<void> {
    try {
      await using file = await fs.open(this.draft, 'w', 0o600);
      await file.truncate(size);
      await fill(file);
      await file.sync();
      await fs.rename(this.draft, this.path);
    } finally {
      await this.removeDraft();
    }
    await syncFolder(this.folder);
  }
}
