import { decrypt, encrypt, generateKey, recipientOf } from '@ebbtide/backup';
import { Turns } from '@ebbtide/host';
import { Hosting, StoredSecret } from '@ebbtide/hosting';
import type { Cluster, StoredBackup } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Archive } from '../archive/archive';
import { GatewaySettings } from '../settings';
import { limitOf } from '../storage/restriction';
import { Snapshots } from './snapshots';

/** The backups that the installation keeps, under a key of its own. */
@Injectable()
export class StoredBackups {
  private readonly turns = new Turns();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly snapshots: Snapshots,
    private readonly archive: Archive,
  ) {}

  /** Returns the backup's name, once it is on the disk. */
  take(cluster: Cluster, reason: StoredBackup['reason']): Promise<string> {
    const { id, backups } = cluster.spec;
    return this.turns.take(id, async () => {
      // Its backups may have been erased while this one waited.
      const latest = this.hosting.cluster(id);
      if (!latest) throw new Error(`Cluster ${cluster.metadata.name} is gone.`);
      const takenAt = new Date();
      const sealed = encrypt(await this.snapshots.of(latest), await recipientOf(await this.key()));
      const { backupKeep, storeLimit } = this.settings;
      // However many a tenant asks for, they get the room of the operator's number at their largest.
      const keep = { count: backups?.keep ?? backupKeep, bytes: backupKeep * limitOf(latest, storeLimit) };
      return this.archive.addBackup(id, sealed, { reason, takenAt, keep });
    });
  }

  /** With all else that the archive has of the cluster. */
  erase(clusterId: string): Promise<void> {
    return this.turns.take(clusterId, () => this.archive.erase(clusterId));
  }

  /** Oldest first. */
  list(clusterId: string): Promise<StoredBackup[]> {
    return this.archive.backups(clusterId);
  }

  /** A stored backup's archive, decrypted. */
  async *read(clusterId: string, name: string): AsyncGenerator<Uint8Array> {
    yield* decrypt(this.archive.readBackup(clusterId, name), await this.key());
  }

  private async key(): Promise<string> {
    const secret = new StoredSecret<{ key: string }>(this.hosting.namespace, 'backup-key', 'backup-key');
    return (await secret.readOrCreate(this.hosting.api, async () => ({ key: await generateKey() }))).key;
  }
}
