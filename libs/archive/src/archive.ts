import type { Bytes } from '@ebbtide/backup';
import type { StoredBackup } from '@ebbtide/sdk';
import type { DiskSpace } from '@ebbtide/volumes';
import type { ChunkList } from './chunk-store';
import type { Retention } from './retention';

export interface NewBackup {
  reason: StoredBackup['reason'];
  takenAt: Date;
  keep: Retention;
  /** If so, it is refused unless its chunk list is there. Another gateway's sweep may have removed that. */
  hasChunks?: boolean;
}

/** The files of clusters that outlast a sleep: stored backups, which come encrypted, and audit logs. */
export abstract class Archive {
  /** Oldest first. */
  abstract backups(clusterId: string): Promise<StoredBackup[]>;

  /** Returns the backup's name, once it is on the disk. */
  abstract addBackup(clusterId: string, sealed: Bytes, backup: NewBackup): Promise<string>;

  /** The cluster's backup that was read last is not pruned until an hour after the last read of it or of a chunk. */
  abstract readBackup(clusterId: string, name: string): Bytes;

  /** The ids of the chunks that its backups' volumes are stored as. */
  abstract chunks(clusterId: string): Promise<string[]>;

  abstract addChunk(clusterId: string, id: string, sealed: Bytes): Promise<void>;

  abstract readChunk(clusterId: string, id: string): Promise<Buffer>;

  /** Before the backup of this name is added. */
  abstract addChunkList(clusterId: string, backup: string, list: ChunkList): Promise<void>;

  /** Removes the chunks that no backup needs. */
  abstract sweep(clusterId: string): Promise<void>;

  /** Removes all but the backups that always stay. `windowMs` is that of the cluster's `Retention`. */
  abstract makeRoom(clusterId: string, windowMs: number): Promise<void>;

  /** Of the backups' disk, above their reserve. */
  abstract space(): Promise<DiskSpace>;

  /** The newest lines, oldest first. */
  abstract auditLog(clusterId: string, maxLines: number): Promise<string[]>;

  /** Takes an API server's `EventList`. */
  abstract appendAudit(clusterId: string, events: Bytes): Promise<void>;

  abstract erase(clusterId: string): Promise<void>;
}
