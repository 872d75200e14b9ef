import { join } from 'node:path';
import { contentOf, type Bytes } from '@ebbtide/backup';
import { Turns } from '@ebbtide/host';
import { EbbtideError, type StoredBackup } from '@ebbtide/sdk';
import { AUDIT_BATCH_BYTES } from '../control-plane/audit';
import { Archive, type NewBackup } from './archive';
import { AuditLogs } from './audit-logs';
import { Shelf } from './shelf';

export class DiskArchive extends Archive {
  private readonly audit: AuditLogs;
  private readonly turns = new Turns();

  constructor(
    folder: string,
    private readonly backupFolder = join(folder, 'backups'),
  ) {
    super();
    this.audit = new AuditLogs(folder);
  }

  backups(clusterId: string): Promise<StoredBackup[]> {
    return this.shelf(clusterId).list();
  }

  addBackup(clusterId: string, sealed: Bytes, { reason, takenAt, keep }: NewBackup): Promise<string> {
    return this.turns.take(`backups ${clusterId}`, () =>
      this.shelf(clusterId).add(sealed, reason, takenAt, keep),
    );
  }

  async *readBackup(clusterId: string, name: string): AsyncGenerator<Uint8Array> {
    await using file = await this.shelf(clusterId).open(name);
    yield* contentOf(file);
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
    await this.turns.take(`audit ${clusterId}`, () => this.audit.append(clusterId, lines.join('')));
  }

  async erase(clusterId: string): Promise<void> {
    await this.turns.take(`backups ${clusterId}`, () => this.shelf(clusterId).erase());
    await this.turns.take(`audit ${clusterId}`, () => this.audit.erase(clusterId));
  }

  private shelf(clusterId: string): Shelf {
    return new Shelf(join(this.backupFolder, clusterId));
  }
}
