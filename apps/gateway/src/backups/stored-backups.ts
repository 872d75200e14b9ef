import { join } from 'node:path';
import { contentOf, decrypt, encrypt, generateKey, recipientOf } from '@ebbtide/backup';
import { Turns } from '@ebbtide/host';
import { Hosting, StoredSecret } from '@ebbtide/hosting';
import type { Cluster, StoredBackup } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { GatewaySettings } from '../settings';
import { limitOf } from '../storage/restriction';
import { Shelf } from './shelf';
import { Snapshots } from './snapshots';

/** The backups that the installation keeps, under a key of its own. */
@Injectable()
export class StoredBackups {
  private readonly turns = new Turns();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly snapshots: Snapshots,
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
      return this.shelf(id).add(sealed, reason, takenAt, keep);
    });
  }

  erase(clusterId: string): Promise<void> {
    return this.turns.take(clusterId, () => this.shelf(clusterId).erase());
  }

  /** Oldest first. */
  list(clusterId: string): Promise<StoredBackup[]> {
    return this.shelf(clusterId).list();
  }

  /** A stored backup's archive, decrypted. */
  async *read(clusterId: string, name: string): AsyncGenerator<Uint8Array> {
    await using file = await this.shelf(clusterId).open(name);
    yield* decrypt(contentOf(file), await this.key());
  }

  private shelf(clusterId: string): Shelf {
    const { backupDir, stateDir } = this.settings;
    return new Shelf(join(backupDir ?? join(stateDir, 'backups'), clusterId));
  }

  private async key(): Promise<string> {
    const secret = new StoredSecret<{ key: string }>(this.hosting.namespace, 'backup-key', 'backup-key');
    return (await secret.readOrCreate(this.hosting.api, async () => ({ key: await generateKey() }))).key;
  }
}
