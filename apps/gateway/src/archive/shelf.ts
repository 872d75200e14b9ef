import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { DRAFT_PREFIX, saveWhole, type Bytes } from '@ebbtide/backup';
import { hasCode } from '@ebbtide/host';
import { BACKUP_NAME_PATTERN, EbbtideError, type StoredBackup } from '@ebbtide/sdk';

const EXTENSION = '.age';

/** How much of the newest backups stays. */
export interface Retention {
  count: number;
  bytes: number;
}

/** One cluster's folder of stored backups. A file's name says all that is known of it. */
export class Shelf {
  constructor(private readonly folder: string) {}

  /** Oldest first. */
  async list(): Promise<StoredBackup[]> {
    const backups: StoredBackup[] = [];
    for (const file of (await this.files()).sort()) {
      const name = file.slice(0, -EXTENSION.length);
      if (!file.endsWith(EXTENSION) || !BACKUP_NAME_PATTERN.test(name)) continue;
      const stats = await fs.stat(this.pathOf(name)).catch(ifMissing);
      if (stats) backups.push({ name, ...parseName(name), bytes: stats.size });
    }
    return backups;
  }

  /** Stores a backup, and only then removes those that are too many. One call at a time. */
  async add(sealed: Bytes, reason: StoredBackup['reason'], takenAt: Date, keep: Retention): Promise<string> {
    const name = `${takenAt.toISOString().replace(/[-:.]/g, '')}-${reason}`;
    await fs.mkdir(this.folder, { recursive: true, mode: 0o700 });
    const drafts = (await this.files()).filter((file) => file.startsWith(DRAFT_PREFIX));
    for (const draft of drafts) await fs.rm(join(this.folder, draft), { force: true });
    await saveWhole(this.pathOf(name), sealed);
    const all = await this.list();
    // The new one is last even if the clock was set back.
    const older = all.filter((backup) => backup.name !== name);
    // It stays when an upgrade is tried again too, since the failed try may have written to the data.
    const lastUpgrade = older.findLast((each) => each.reason === 'upgrade');
    let count = all.length;
    let bytes = all.reduce((sum, each) => sum + each.bytes, 0);
    for (const backup of older) {
      if (count <= keep.count && bytes <= keep.bytes) break;
      count -= 1;
      bytes -= backup.bytes;
      if (backup !== lastUpgrade) await fs.rm(this.pathOf(backup.name), { force: true });
    }
    return name;
  }

  async open(name: string): Promise<fs.FileHandle> {
    const file = BACKUP_NAME_PATTERN.test(name) && (await fs.open(this.pathOf(name)).catch(ifMissing));
    if (!file) throw new EbbtideError('not-found', `The cluster has no stored backup ${name}.`);
    return file;
  }

  erase(): Promise<void> {
    return fs.rm(this.folder, { recursive: true, force: true });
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

function ifMissing(error: unknown): undefined {
  if (hasCode(error, 'ENOENT')) return undefined;
  throw error;
}
