import { Readable } from 'node:stream';
import { Archive, backupName, isNoRoom, type Retention } from '@ebbtide/archive';
import {
  ChunkKey,
  decrypt,
  encrypt,
  generateKey,
  pack,
  recipientOf,
  referenceEntries,
  unpack,
  VOLUME_SECTIONS,
  withBlocks,
  type ChunkReference,
  type Entry,
} from '@ebbtide/backup';
import { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { AccountCache, Hosting, StoredSecret } from '@ebbtide/hosting';
import {
  formatDuration,
  toUnits,
  type BackupScheduleReport,
  type Cluster,
  type StoredBackup,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { limitOf } from '../storage/restriction';
import { intervalOf } from './due';
import { Snapshots, type ClusterSnapshot } from './snapshots';

/** The interval that retention assumes for a cluster with no schedule. */
const DAY_MS = 86_400_000;

/** The backups that the installation keeps in its archive, encrypted with the installation's backup key. */
@Injectable()
export class StoredBackups {
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly snapshots: Snapshots,
    private readonly archive: Archive,
    private readonly accounts: AccountCache,
    private readonly clock: Clock,
  ) {}

  /** Takes a backup, and returns its name once it is on disk. */
  take(cluster: Cluster, reason: StoredBackup['reason']): Promise<string> {
    const { id } = cluster.spec;
    return this.mutex.run(id, async () => {
      // The cluster may have been deleted, and its backups erased, while this call waited for the mutex.
      const latest = this.hosting.cluster(id);
      if (!latest) throw new Error(`Cluster ${cluster.metadata.name} was deleted.`);
      const takenAt = new Date(this.clock.now());
      const key = await this.key();
      const keep = this.retentionOf(latest);
      const makeRoom = (): Promise<void> => this.archive.makeRoom(id, keep.windowMs).catch(() => undefined);
      await using snapshot = await this.snapshots.of(latest).catch(async (error: unknown) => {
        // A snapshot is written to this service's disk. Pruning the archive helps only if the archive's is full too.
        if (isNoRoom(error) && (await this.archive.space()).room < 0) await makeRoom();
        throw error;
      });
      try {
        const name = backupName(reason, takenAt);
        const references = await this.storeVolumes(id, snapshot, ChunkKey.derive(key, id), name);
        const entries = async function* (): AsyncGenerator<Entry> {
          yield* snapshot.head();
          yield* references;
        };
        const sealed = encrypt(pack('cluster', entries()), await recipientOf(key));
        const hasChunks = references.length > 0;
        return await this.archive.addBackup(id, sealed, { reason, takenAt, keep, hasChunks });
      } catch (error) {
        // Delete the failed backup's chunks, which may be what has filled the disk.
        if (snapshot.volumes.length > 0) await this.archive.sweep(id).catch(() => undefined);
        if (isNoRoom(error)) await makeRoom();
        throw error;
      }
    });
  }

  /** Erases the cluster's stored backups and its audit log. */
  erase(clusterId: string): Promise<void> {
    return this.mutex.run(clusterId, () => this.archive.erase(clusterId));
  }

  /** Oldest first. */
  list(clusterId: string): Promise<StoredBackup[]> {
    return this.archive.backups(clusterId);
  }

  scheduleOf({ spec: { backups } }: Cluster): BackupScheduleReport {
    const { backupEveryMs, backupKeep } = this.settings;
    return { every: backups?.every ?? formatDuration(backupEveryMs), keep: backups?.keep ?? backupKeep };
  }

  /** A stored backup's entries, with the blocks of all its volumes, or of those that `only` picks. */
  async *entries(clusterId: string, name: string, only?: (handle: string) => boolean): AsyncGenerator<Entry> {
    const stored = unpack('cluster', decrypt(this.archive.readBackup(clusterId, name), await this.key()));
    yield* withBlocks(stored, (id) => this.archive.readChunk(clusterId, id), only);
  }

  /** Uploads the chunks that the archive lacks, and returns the backup entries that list all the volumes' chunks. */
  private async storeVolumes(
    clusterId: string,
    { volumes }: ClusterSnapshot,
    key: ChunkKey,
    backup: string,
  ): Promise<Entry[]> {
    if (!volumes.some(({ image }) => image)) return [];
    const [stored, needed] = [new Set(await this.archive.chunks(clusterId)), new Set<string>()];
    const entries: Entry[] = [{ section: VOLUME_SECTIONS.chunkKey, name: Buffer.alloc(0), value: key.bytes }];
    let addedBytes = 0;
    for (const { volume, image } of volumes) {
      const references: ChunkReference[] = [];
      for await (const { index, data } of image?.blocks() ?? []) {
        const id = key.idOf(data);
        if (!stored.has(id) && !needed.has(id)) {
          const sealed = await key.seal(id, data);
          await this.archive.addChunk(clusterId, id, Readable.from([sealed]));
          addedBytes += sealed.length;
        }
        needed.add(id);
        references.push({ index, id });
      }
      entries.push(...referenceEntries(volume.spec.handle, references));
    }
    await this.archive.addChunkList(clusterId, backup, { chunks: [...needed], addedBytes });
    return entries;
  }

  /** A tenant can choose how many backups are kept. Their total size is capped at the default count × its storage limit. */
  private retentionOf(cluster: Cluster): Retention & { windowMs: number } {
    const { backupKeep, backupEveryMs, storeLimit } = this.settings;
    const quota = this.accounts.quotasOf(cluster.spec.account).volumes;
    const count = this.scheduleOf(cluster).keep;
    return {
      count,
      bytes: backupKeep * limitOf(cluster, storeLimit),
      volumeBytes: quota === undefined ? undefined : toUnits(quota),
      windowMs: (count - 1) * (intervalOf(cluster, backupEveryMs) ?? DAY_MS),
    };
  }

  private async key(): Promise<string> {
    const secret = new StoredSecret<{ key: string }>(this.hosting.namespace, 'backup-key', 'backup-key');
    return (await secret.readOrCreate(this.hosting.api, async () => ({ key: await generateKey() }))).key;
  }
}
