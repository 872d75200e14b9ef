import { createReadStream } from 'node:fs';
import { appendFile, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { createFolderDurably, listFolder } from '@ebbtide/files';
import { ifMissing } from './files';

/** The largest batch of audit events that the archive accepts. The API server's batch size is derived from it. */
export const AUDIT_BATCH_BYTES = 8 * 2 ** 20;
export const AUDIT_FILE_MEGABYTES = 10;
/** How many rotated files are kept in addition to the current one. */
export const AUDIT_OLDER_FILES = 2;
/** The most bytes that `tail` reads. */
const READ_LIMIT_BYTES = 4 * 2 ** 20;

/** The audit logs on this host, a folder for each cluster. */
export class AuditLogs {
  private readonly root: string;

  constructor(stateDir: string) {
    this.root = join(stateDir, 'audit');
  }

  fileOf(clusterId: string): string {
    return join(this.root, clusterId, 'audit.log');
  }

  async tail(clusterId: string, maxLines: number): Promise<string[]> {
    const folder = join(this.root, clusterId);
    let found = '';
    let room = READ_LIMIT_BYTES;
    // The API server names a rotated file `audit-<time>.log`, which sorts before the current `audit.log`.
    for (const name of listFolder(folder).sort().reverse()) {
      const file = join(folder, name);
      const { size = 0 } = (await stat(file).catch(ifMissing)) ?? {};
      const range = { start: Math.max(0, size - room), end: size - 1 };
      const part = size > 0 && (await text(createReadStream(file, range)).catch(ifMissing));
      if (!part) continue;
      found = part + found;
      room -= size;
      if (room <= 0) break;
    }
    // The first line may have been cut by the limit, and the last may still be being written.
    return found
      .split('\n')
      .slice(room < 0 ? 1 : 0, -1)
      .slice(-maxLines);
  }

  /** Appends lines, and rotates the files as an API server does. Calls must not overlap. */
  async append(clusterId: string, lines: string, now: number): Promise<void> {
    const [folder, file] = [join(this.root, clusterId), this.fileOf(clusterId)];
    await createFolderDurably(folder);
    await appendFile(file, lines);
    if ((await stat(file)).size < AUDIT_FILE_MEGABYTES * 2 ** 20) return;
    const time = new Date(now).toISOString().replaceAll(':', '-').slice(0, -1);
    await rename(file, join(folder, `audit-${time}.log`));
    for (const name of listFolder(folder).sort().slice(0, -AUDIT_OLDER_FILES)) await rm(join(folder, name));
  }

  erase(clusterId: string): Promise<void> {
    return rm(join(this.root, clusterId), { recursive: true, force: true });
  }
}
