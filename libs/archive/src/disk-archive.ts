import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { contentOf, type Bytes } from '@ebbtide/backup';
import { KeyedMutex } from '@ebbtide/concurrency';
import { BACKUP_NAME_PATTERN, EbbtideError, type StoredBackup } from '@ebbtide/sdk';
import type { DiskSpace } from '@ebbtide/volumes';
import { Archive, type NewBackup } from './archive';
import { AUDIT_BATCH_BYTES } from './audit-limits';
import { AuditLogs } from './audit-logs';
import type { ChunkList } from './chunk-store';
import { backupSpaceOf, withinReserve } from './files';
import { Shelf } from './shelf';

/** A restore reads its backup twice, and may erase the volume's image in between. */
const PIN_MS = 3_600_000;

export class DiskArchive extends Archive {
  private readonly audit: AuditLogs;
  private readonly turns = new KeyedMutex();
  /** The backup that was last read, by cluster. One is enough, since an account's transfers take turns. */
  private readonly pins = new Map<string, { name: string; until: number }>();

  constructor(
    folder: string,
    private readonly backupFolder = join(folder, 'backups'),
    private readonly reserve?: number,
    private readonly now = Date.now,
  ) {
    super();
    this.audit = new AuditLogs(folder);
  }

  backups(clusterId: string): Promise<StoredBackup[]> {
    return this.shelf(clusterId).list();
  }

  addBackup(clusterId: string, sealed: Bytes, backup: NewBackup): Promise<string> {
    return this.change(clusterId, (shelf) => shelf.add(this.guarded(sealed), backup));
  }

  async *readBackup(clusterId: string, name: string): AsyncGenerator<Uint8Array> {
    await using file = await this.shelf(clusterId).open(name);
    this.pin(clusterId, name);
    yield* contentOf(file);
  }

  chunks(clusterId: string): Promise<string[]> {
    return this.shelf(clusterId).chunks.ids();
  }

  addChunk(clusterId: string, id: string, sealed: Bytes): Promise<void> {
    return this.change(clusterId, (shelf) => shelf.chunks.add(id, this.guarded(sealed)));
  }

  readChunk(clusterId: string, id: string): Promise<Buffer> {
    const pinned = this.pins.get(clusterId);
    if (pinned) this.pin(clusterId, pinned.name);
    return this.shelf(clusterId).chunks.read(id);
  }

  addChunkList(clusterId: string, backup: string, list: ChunkList): Promise<void> {
    if (!BACKUP_NAME_PATTERN.test(backup))
      throw new EbbtideError('invalid', "name must be a stored backup's.");
    return this.change(clusterId, (shelf) => shelf.chunks.addList(backup, list));
  }

  sweep(clusterId: string): Promise<void> {
    return this.change(clusterId, (shelf) => shelf.sweep());
  }

  makeRoom(clusterId: string, windowMs: number): Promise<void> {
    return this.change(clusterId, (shelf) => shelf.makeRoom(windowMs));
  }

  async space(): Promise<DiskSpace> {
    await mkdir(this.backupFolder, { recursive: true, mode: 0o700 });
    return backupSpaceOf(this.backupFolder, this.reserve);
  }

  auditLog(clusterId: string, maxLines: number): Promise<string[]> {
    return this.audit.tail(clusterId, maxLines);
  }

  async appendAudit(clusterId: string, events: Bytes): Promise<void> {
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of events) {
      if ((bytes += chunk.length) > AUDIT_BATCH_BYTES)
        throw new EbbtideError(
          'too-large',
          `A batch of events must have at most ${AUDIT_BATCH_BYTES} bytes.`,
        );
      chunks.push(chunk);
    }
    const { apiVersion, items } = JSON.parse(Buffer.concat(chunks).toString()) as {
      apiVersion: string;
      items: object[];
    };
    const lines = items.map((item) => `${JSON.stringify({ kind: 'Event', apiVersion, ...item })}\n`);
    await this.turns.run(`audit ${clusterId}`, () =>
      this.audit.append(clusterId, lines.join(''), this.now()),
    );
  }

  async erase(clusterId: string): Promise<void> {
    this.pins.delete(clusterId);
    await this.change(clusterId, (shelf) => shelf.erase());
    await this.turns.run(`audit ${clusterId}`, () => this.audit.erase(clusterId));
  }

  /** A cluster's shelf takes one change at a time. */
  private change<T>(clusterId: string, work: (shelf: Shelf) => Promise<T>): Promise<T> {
    return this.turns.run(`backups ${clusterId}`, () => work(this.shelf(clusterId)));
  }

  private pin(clusterId: string, name: string): void {
    this.pins.set(clusterId, { name, until: this.now() + PIN_MS });
  }

  private guarded(content: Bytes): Bytes {
    return withinReserve(content, this.backupFolder, this.reserve, backupSpaceOf);
  }

  private shelf(clusterId: string): Shelf {
    return new Shelf(join(this.backupFolder, clusterId), (name) => {
      const pinned = this.pins.get(clusterId);
      return pinned?.name === name && this.now() < pinned.until;
    });
  }
}
