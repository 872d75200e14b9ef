import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';
import {
  CHUNK_ID_PATTERN,
  chunkPath,
  CHUNKS_FOLDER,
  missingChunk,
  saveWhole,
  type Bytes,
} from '@ebbtide/backup';
import { createFolderDurably } from '@ebbtide/files';
import { EbbtideError } from '@ebbtide/sdk';
import { ifMissing } from './files';

const LIST_FORMAT = 1;

/** The chunks that one stored backup needs. */
export interface ChunkList {
  chunks: string[];
  /** The size of the chunks that no earlier backup had stored. */
  addedBytes: number;
}

/** The chunks of one cluster's stored backups, and each backup's list of them. A backup with no volume has no list. */
export class ChunkStore {
  constructor(private readonly folder: string) {}

  async ids(): Promise<string[]> {
    return (await this.files()).map(({ name }) => name).filter((name) => CHUNK_ID_PATTERN.test(name));
  }

  async sizes(): Promise<Map<string, number>> {
    const sizes = new Map<string, number>();
    for (const id of await this.ids()) sizes.set(id, (await fs.stat(this.pathOf(id))).size);
    return sizes;
  }

  async add(id: string, sealed: Bytes): Promise<void> {
    await createFolderDurably(dirname(this.pathOf(id)));
    await saveWhole(this.pathOf(id), sealed);
  }

  async read(id: string): Promise<Buffer> {
    const chunk = await fs.readFile(this.pathOf(id)).catch(ifMissing);
    if (!chunk) throw missingChunk(id);
    return chunk;
  }

  async addList(backup: string, list: ChunkList): Promise<void> {
    await createFolderDurably(this.folder);
    await saveWhole(this.listPathOf(backup), [Buffer.from(JSON.stringify({ format: LIST_FORMAT, ...list }))]);
  }

  async listOf(backup: string): Promise<ChunkList | undefined> {
    const text = await fs.readFile(this.listPathOf(backup), 'utf8').catch(ifMissing);
    const list = text === undefined ? undefined : (JSON.parse(text) as ChunkList & { format: unknown });
    if (list && list.format !== LIST_FORMAT)
      throw new Error(`The chunks of backup ${backup} are listed in a newer format.`);
    return list;
  }

  /** Deletes the chunks and lists that these backups don't need. If a list can't be read, nothing is deleted. */
  async keepOnly(backups: string[]): Promise<void> {
    const needed = new Set<string>();
    for (const backup of backups) for (const id of (await this.listOf(backup))?.chunks ?? []) needed.add(id);
    for (const { name, parentPath } of await this.files())
      if (!needed.has(name)) await fs.rm(join(parentPath, name), { force: true });
    const lists = new Set(backups.map((backup) => this.listPathOf(backup)));
    for (const name of (await fs.readdir(this.folder).catch(ifMissing)) ?? [])
      if (name.endsWith('.chunks') && !lists.has(join(this.folder, name)))
        await fs.rm(join(this.folder, name), { force: true });
  }

  private async files(): Promise<{ name: string; parentPath: string }[]> {
    const options = { recursive: true, withFileTypes: true } as const;
    const found = await fs.readdir(join(this.folder, CHUNKS_FOLDER), options).catch(ifMissing);
    return found?.filter((entry) => entry.isFile()) ?? [];
  }

  private pathOf(id: string): string {
    if (!CHUNK_ID_PATTERN.test(id)) throw new EbbtideError('invalid', 'That is not the id of a chunk.');
    return join(this.folder, chunkPath(id));
  }

  private listPathOf(backup: string): string {
    return join(this.folder, `${backup}.chunks`);
  }
}
