import { pipeline } from 'node:stream/promises';
import { encrypt, pack } from '@ebbtide/backup';
import { Clock } from '@ebbtide/clock';
import { OwnedClusters, STALL_LIMIT_MS } from '@ebbtide/clusters';
import {
  BackupRequest,
  EbbtideError,
  messageOf,
  RestoreVolumeRequest,
  type BackupScheduleReport,
  type Cluster,
  type RestoredVolume,
  type StoredBackup,
} from '@ebbtide/sdk';
import { Log, validated } from '@ebbtide/service';
import { Body, Controller, Get, HttpCode, Param, Post, Req, Res } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Restores } from './restores';
import { entriesOf, Snapshots } from './snapshots';
import { unlessStalled, untilAborted } from './stalls';
import { StoredBackups } from './stored-backups';
import { PROGRESS_MS, TransferQueue } from './transfer-queue';
import { VolumeRestores } from './volume-restores';

interface Route {
  account: string;
  name: string;
}

/** Serves backups and restores. The gateway has already authenticated the caller as the account in the path. */
@Controller('v1/accounts/:account/clusters/:name')
export class BackupsController {
  private readonly transfers = new TransferQueue();

  constructor(
    private readonly clusters: OwnedClusters,
    private readonly snapshots: Snapshots,
    private readonly stored: StoredBackups,
    private readonly restores: Restores,
    private readonly volumeRestores: VolumeRestores,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  @Get('backups')
  async list(@Param() { account, name }: Route): Promise<StoredBackup[]> {
    return this.stored.list((await this.clusters.get(account, name)).spec.id);
  }

  @Get('backups/schedule')
  async schedule(@Param() { account, name }: Route): Promise<BackupScheduleReport> {
    return this.stored.scheduleOf(await this.clusters.get(account, name));
  }

  @Post('backup')
  backUp(
    @Param() { account, name }: Route,
    @Body(validated(BackupRequest)) { recipient, stored }: BackupRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    return this.transfers.run(account, `the backup of cluster ${name}`, reply.raw, async (signal) => {
      const cluster = await this.clusters.get(account, name);
      const { id } = cluster.spec;
      // Read everything but the volumes' blocks before the response starts, so that a failure can still be reported.
      await using snapshot = stored ? undefined : await this.snapshots.of(cluster, signal);
      const head = stored ? this.stored.entries(id, stored, () => false) : undefined;
      if (head) for await (const entry of untilAborted(head, signal)) void entry;
      const entries = snapshot ? entriesOf(snapshot) : this.stored.entries(id, stored ?? '');
      const file = encrypt(pack('cluster', entries), recipient);
      try {
        const first = await file.next();
        signal.throwIfAborted();
        const response = reply.hijack().raw.writeHead(200, { 'content-type': 'application/octet-stream' });
        // The gateway's own timer does not help if the gateway freezes, which would block the account's transfers.
        response.setTimeout(STALL_LIMIT_MS, () => response.destroy()).write(first.value);
        await pipeline(file, response, { signal }).catch((error: unknown) =>
          this.log.warn({ cluster: id, error: messageOf(error) }, 'A backup download was interrupted'),
        );
      } finally {
        await file.return(undefined);
      }
    });
  }

  @Post('restore')
  async restore(
    @Param() { account, name }: Route,
    @Req() { raw }: FastifyRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<Cluster> {
    // Keep the connection open if the restore fails, so that the error can be sent to the client.
    const upload = unlessStalled(raw.iterator({ destroyOnReturn: false }));
    try {
      return await this.transfers.run(account, `the restore of cluster ${name}`, reply.raw, (signal) =>
        this.restores.restore(account, name, upload, signal),
      );
    } catch (error) {
      throw raw.errored ? new EbbtideError('invalid', 'The upload was cut off.') : error;
    } finally {
      raw.resume();
    }
  }

  @Post('restore-volume')
  @HttpCode(200)
  restoreVolume(
    @Param() { account, name }: Route,
    @Body(validated(RestoreVolumeRequest)) request: RestoreVolumeRequest,
    @Res({ passthrough: true }) { raw }: FastifyReply,
  ): Promise<RestoredVolume> {
    let reportedAt = this.clock.now();
    const onProgress = (): void => {
      if (this.clock.now() - reportedAt < PROGRESS_MS) return;
      reportedAt = this.clock.now();
      raw.writeProcessing();
    };
    return this.transfers.run(account, `the restore of a volume of cluster ${name}`, raw, async (signal) => {
      const cluster = await this.clusters.get(account, name);
      this.clusters.requireWritable();
      return this.volumeRestores.restoreFromStoredBackup(cluster, request, onProgress, signal);
    });
  }
}
