import type { Bytes } from '@ebbtide/backup';
import type { LogWrite, StoredBackup, StoredLog } from '@ebbtide/sdk';
import type { DiskSpace } from '@ebbtide/volumes';
import type { ChunkList } from './chunk-store';
import type { ImageStore } from './images/image-store';
import type { Retention } from './retention';

export interface NewBackup {
  reason: StoredBackup['reason'];
  takenAt: Date;
  keep: Retention;
  /** If true, the backup is refused unless its chunk list exists. Another replica's `sweep` may have deleted that. */
  hasChunks?: boolean;
}

/** Stores the files that must persist while a cluster sleeps: its backups, which arrive encrypted, and its logs. */
export abstract class Archive {
  abstract readonly images: ImageStore;

  /** Oldest first. */
  abstract backups(clusterId: string): Promise<StoredBackup[]>;

  /** Returns the backup's name, once it is on the disk. */
  abstract addBackup(clusterId: string, sealed: Bytes, backup: NewBackup): Promise<string>;

  /**
   * Reading a backup protects it from pruning until an hour after it or a chunk was last read, or until another is
   * read.
   */
  abstract readBackup(clusterId: string, name: string): Bytes;

  /** The ids of the cluster's stored chunks. A chunk is one encrypted block of a volume. */
  abstract chunks(clusterId: string): Promise<string[]>;

  abstract addChunk(clusterId: string, id: string, sealed: Bytes): Promise<void>;

  abstract readChunk(clusterId: string, id: string): Promise<Buffer>;

  /** Records the chunks that a backup needs. Call it before adding that backup. */
  abstract addChunkList(clusterId: string, backup: string, list: ChunkList): Promise<void>;

  /** Removes the chunks that no backup needs. */
  abstract sweep(clusterId: string): Promise<void>;

  /** Frees space by deleting all but the essential backups. `windowMs` is that of the cluster's `Retention`. */
  abstract makeRoom(clusterId: string, windowMs: number): Promise<void>;

  /** The free space on the backups' disk, not counting the reserve. */
  abstract space(): Promise<DiskSpace>;

  /** The newest lines, oldest first. */
  abstract auditLog(clusterId: string, maxLines: number): Promise<string[]>;

  /** Appends the events of an API server's audit `EventList`. */
  abstract appendAudit(clusterId: string, events: Bytes): Promise<void>;

  /** The runs of containers whose output is kept. */
  abstract logs(clusterId: string): Promise<StoredLog[]>;

  abstract readLog(clusterId: string, id: string): Promise<Buffer>;

  /** Resolves to each log as it is now stored. It is safe to repeat. */
  abstract writeLogs(clusterId: string, writes: LogWrite[]): Promise<StoredLog[]>;

  abstract eraseLogs(clusterId: string): Promise<void>;

  /** Erases the logs of all clusters that are past their age. */
  abstract expireLogs(): Promise<void>;

  abstract erase(clusterId: string): Promise<void>;
}
