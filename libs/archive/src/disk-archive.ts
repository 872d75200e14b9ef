import { join } from 'node:path';
import { contentOf, type Bytes } from '@ebbtide/backup';
import type { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { createFolderDurably } from '@ebbtide/files';
import {
  BACKUP_NAME_PATTERN,
  EbbtideError,
  type LogWrite,
  type StoredBackup,
  type StoredLog,
} from '@ebbtide/sdk';
import type { DiskSpace } from '@ebbtide/volumes';
import { Archive, type NewBackup } from './archive';
import { AUDIT_BATCH_BYTES, AuditLogs } from './audit-logs';
import type { ChunkList } from './chunk-store';
import { backupSpaceOf, withinReserve } from './files';
import { DiskImageStore } from './images/disk-image-store';
import { ClusterBackups } from './cluster-backups';
import { KeptLogs } from './kept-logs';

/** How long a backup is protected after a read. A restore reads it twice, and may erase the volume's image in between. */
const PIN_MS = 3_600_000;

type EventList = { apiVersion: string; items: object[] };

export class DiskArchive extends Archive {
  readonly images: DiskImageStore;
  private readonly audit: AuditLogs;
  private readonly kept: KeptLogs;
  private readonly mutex = new KeyedMutex();
  /** By cluster, the backup that was read last. One is enough, since an account's transfers run one at a time. */
  private readonly pins = new Map<string, { name: string; until: number }>();

  constructor(
    private readonly clock: Pick<Clock, 'now'>,
    folder: string,
    private readonly backupFolder = join(folder, 'backups'),
    private readonly reserve?: number,
  ) {
    super();
    this.images = new DiskImageStore(clock, join(folder, 'images'), reserve);
    this.audit = new AuditLogs(folder);
    this.kept = new KeptLogs(folder, clock, reserve);
  }

  backups(clusterId: string): Promise<StoredBackup[]> {
    return this.backupsOf(clusterId).list();
  }

  addBackup(clusterId: string, sealed: Bytes, backup: NewBackup): Promise<string> {
    return this.change(clusterId, (stored) => stored.add(this.guarded(sealed), backup));
  }

  async *readBackup(clusterId: string, name: string): AsyncGenerator<Uint8Array> {
    await using file = await this.backupsOf(clusterId).open(name);
    this.pin(clusterId, name);
    yield* contentOf(file);
  }

  chunks(clusterId: string): Promise<string[]> {
    return this.backupsOf(clusterId).chunks.ids();
  }

  addChunk(clusterId: string, id: string, sealed: Bytes): Promise<void> {
    return this.change(clusterId, (stored) => stored.chunks.add(id, this.guarded(sealed)));
  }

  readChunk(clusterId: string, id: string): Promise<Buffer> {
    const pinned = this.pins.get(clusterId);
    if (pinned) this.pin(clusterId, pinned.name);
    return this.backupsOf(clusterId).chunks.read(id);
  }

  addChunkList(clusterId: string, backup: string, list: ChunkList): Promise<void> {
    if (!BACKUP_NAME_PATTERN.test(backup))
      throw new EbbtideError('invalid', 'That is not the name of a stored backup.');
    return this.change(clusterId, (stored) => stored.chunks.addList(backup, list));
  }

  sweep(clusterId: string): Promise<void> {
    return this.change(clusterId, (stored) => stored.sweep());
  }

  makeRoom(clusterId: string, windowMs: number): Promise<void> {
    return this.change(clusterId, (stored) => stored.makeRoom(windowMs));
  }

  async space(): Promise<DiskSpace> {
    await createFolderDurably(this.backupFolder);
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
    const { apiVersion, items } = JSON.parse(Buffer.concat(chunks).toString()) as EventList;
    const lines = items.map((item) => `${JSON.stringify({ kind: 'Event', apiVersion, ...item })}\n`).join('');
    await this.mutex.run(`audit ${clusterId}`, () => this.audit.append(clusterId, lines, this.clock.now()));
  }

  logs(clusterId: string): Promise<StoredLog[]> {
    return this.kept.list(clusterId);
  }

  readLog(clusterId: string, id: string): Promise<Buffer> {
    return this.kept.read(clusterId, id);
  }

  writeLogs(clusterId: string, writes: LogWrite[]): Promise<StoredLog[]> {
    return this.kept.write(clusterId, writes);
  }

  async eraseLogs(clusterId: string): Promise<void> {
    await this.kept.erase(clusterId);
  }

  async expireLogs(): Promise<void> {
    await this.kept.expire();
  }

  async erase(clusterId: string): Promise<void> {
    this.pins.delete(clusterId);
    await this.images.erase(clusterId);
    await this.change(clusterId, (stored) => stored.erase());
    await this.mutex.run(`audit ${clusterId}`, () => this.audit.erase(clusterId));
    await this.kept.erase(clusterId);
  }

  /** Serializes changes to one cluster's backups. */
  private change<T>(clusterId: string, work: (stored: ClusterBackups) => Promise<T>): Promise<T> {
    return this.mutex.run(`backups ${clusterId}`, () => work(this.backupsOf(clusterId)));
  }

  private pin(clusterId: string, name: string): void {
    this.pins.set(clusterId, { name, until: this.clock.now() + PIN_MS });
  }

  private guarded(content: Bytes): Bytes {
    return withinReserve(content, this.backupFolder, this.reserve, backupSpaceOf);
  }

  private backupsOf(clusterId: string): ClusterBackups {
    return new ClusterBackups(join(this.backupFolder, clusterId), (name) => {
      const pinned = this.pins.get(clusterId);
      return pinned?.name === name && this.clock.now() < pinned.until;
    });
  }
}
