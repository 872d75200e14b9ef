import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { DRAFT_PREFIX, missingChunk, saveWhole, type Bytes } from '@ebbtide/backup';
import { createFolderDurably } from '@ebbtide/files';
import { BACKUP_NAME_PATTERN, EbbtideError, type StoredBackup } from '@ebbtide/sdk';
import type { NewBackup } from './archive';
import { ChunkStore } from './chunk-store';
import { ifMissing } from './files';
import { essential, retained, type ListedBackup } from './retention';

const EXTENSION = '.age';

export function backupName(reason: StoredBackup['reason'], takenAt: Date): string {
  return `${takenAt.toISOString().replace(/[-:.]/g, '')}-${reason}`;
}

/** One cluster's folder of stored backups. A backup's time and reason are recorded only in its file name. */
export class ClusterBackups {
  readonly chunks: ChunkStore;

  constructor(
    private readonly folder: string,
    private readonly isBeingRead: (name: string) => boolean = () => false,
  ) {
    this.chunks = new ChunkStore(folder);
  }

  /** Oldest first. */
  async list(): Promise<StoredBackup[]> {
    const backups: StoredBackup[] = [];
    for (const file of (await this.files()).sort()) {
      const name = file.slice(0, -EXTENSION.length);
      if (!file.endsWith(EXTENSION) || !BACKUP_NAME_PATTERN.test(name)) continue;
      const stats = await fs.stat(this.pathOf(name)).catch(ifMissing);
      const volumeBytes = (await this.chunks.listOf(name))?.addedBytes;
      if (stats) backups.push({ name, ...parseName(name), bytes: stats.size, volumeBytes });
    }
    return backups;
  }

  /** Stores a backup whose chunks were already added, and only then prunes old backups. Calls must not overlap. */
  async add(sealed: Bytes, { reason, takenAt, keep, hasChunks }: NewBackup): Promise<string> {
    const name = backupName(reason, takenAt);
    await createFolderDurably(this.folder);
    const drafts = (await this.files()).filter((file) => file.startsWith(DRAFT_PREFIX));
    for (const draft of drafts) await fs.rm(join(this.folder, draft), { force: true });
    const sizes = await this.chunks.sizes();
    const list = await this.chunks.listOf(name);
    if (hasChunks && !list)
      throw new EbbtideError(
        'unavailable',
        "The volumes' data was removed from the archive before the backup was complete. Try again.",
      );
    const lacking = list?.chunks.find((id) => !sizes.has(id));
    if (lacking) throw missingChunk(lacking);
    await saveWhole(this.pathOf(name), sealed);
    // Treat the new backup as the newest even if the clock was set back.
    const backups = (await this.newestFirst()).sort(
      (a, b) => Number(b.name === name) - Number(a.name === name),
    );
    await this.prune(backups, retained(backups, keep, sizes));
    return name;
  }

  /** Deletes all but the essential backups. */
  async makeRoom(windowMs: number): Promise<void> {
    const backups = await this.newestFirst();
    await this.prune(backups, essential(backups, windowMs));
  }

  /** Removes the chunks that no backup needs, such as those of one that failed. */
  async sweep(): Promise<void> {
    await this.chunks.keepOnly((await this.list()).map(({ name }) => name));
  }

  async open(name: string): Promise<fs.FileHandle> {
    const file = BACKUP_NAME_PATTERN.test(name) && (await fs.open(this.pathOf(name)).catch(ifMissing));
    if (!file) throw new EbbtideError('not-found', `The cluster has no stored backup ${name}.`);
    return file;
  }

  erase(): Promise<void> {
    return fs.rm(this.folder, { recursive: true, force: true });
  }

  private async newestFirst(): Promise<ListedBackup[]> {
    const backups: ListedBackup[] = [];
    for (const backup of await this.list())
      backups.unshift({ ...backup, chunks: (await this.chunks.listOf(backup.name))?.chunks ?? [] });
    return backups;
  }

  private async prune(newestFirst: ListedBackup[], kept: ListedBackup[]): Promise<void> {
    // Keep the previous pre-upgrade backup even when an upgrade is retried, since the failed one may have changed data.
    const lastUpgrade = newestFirst.slice(1).find(({ reason }) => reason === 'upgrade');
    for (const backup of newestFirst) {
      // A backup with no chunks can be deleted while it is read, since its reader has the file open.
      const isInUse = backup.chunks.length > 0 && this.isBeingRead(backup.name);
      if (!kept.includes(backup) && backup !== lastUpgrade && !isInUse)
        await fs.rm(this.pathOf(backup.name), { force: true });
    }
    await this.sweep();
  }

  private async files(): Promise<string[]> {
    return (await fs.readdir(this.folder).catch(ifMissing)) ?? [];
  }

  private pathOf(name: string): string {
    return join(this.folder, name + EXTENSION);
  }
}

function parseName(name: string): Pick<StoredBackup, 'takenAt' | 'reason'> {
  return {
    takenAt: name.replace(/^(....)(..)(..)T(..)(..)(..)(...)Z.*/, '$1-$2-$3T$4:$5:$6.$7Z'),
    reason: name.endsWith('upgrade') ? 'upgrade' : 'scheduled',
  };
}
