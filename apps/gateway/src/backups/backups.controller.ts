import { pipeline } from 'node:stream/promises';
import { contentOf, encrypt, spool } from '@ebbtide/backup';
import { Turns } from '@ebbtide/host';
import {
  ARCHIVE_TYPE,
  BackupRequest,
  ClusterName,
  EbbtideError,
  type Cluster,
  type StoredBackup,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, Post, Req, Res, UseGuards } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Account, AccountGuard } from '../accounts/account.guard';
import { OwnedClusters } from '../clusters/owned-clusters';
import { Named } from '../clusters/parameters';
import { GatewaySettings } from '../settings';
import { Restores } from './restores';
import { Snapshots } from './snapshots';
import { StoredBackups } from './stored-backups';

/** As long as Node gives a client to send a request. */
const DOWNLOAD_LIMIT_MS = 300_000;

@Controller('v1/clusters/:name')
@UseGuards(AccountGuard)
export class BackupsController {
  /** Each transfer has a file on our disk, so an account's transfers take turns. */
  private readonly transfers = new Turns();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly clusters: OwnedClusters,
    private readonly snapshots: Snapshots,
    private readonly stored: StoredBackups,
    private readonly restores: Restores,
    { httpAdapter }: HttpAdapterHost,
  ) {
    // Leaves the body unread, for `restore` to stream.
    httpAdapter
      .getInstance<FastifyInstance>()
      .addContentTypeParser(ARCHIVE_TYPE, (_, __, done) => done(null));
  }

  /** The backups that the installation has stored. */
  @Get('backups')
  async list(@Account() account: string, @Named() { name }: ClusterName): Promise<StoredBackup[]> {
    return this.stored.list((await this.clusters.get(account, name)).spec.id);
  }

  // The file is made before it is sent, so that a failure has a cause and a slow reader holds no etcd revision.
  /** A backup, encrypted for the recipient. @produces application/octet-stream */
  @Post('backup')
  backUp(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(BackupRequest)) { recipient, stored }: BackupRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    return this.transfers.take(account, async () => {
      const cluster = await this.clusters.get(account, name);
      const archive = stored ? this.stored.read(cluster.spec.id, stored) : await this.snapshots.of(cluster);
      await using file = await spool(this.settings.stateDir, encrypt(archive, recipient));
      const headers = {
        'content-type': 'application/octet-stream',
        'content-length': (await file.stat()).size,
      };
      const response = reply.hijack().raw.writeHead(200, headers);
      const signal = AbortSignal.timeout(DOWNLOAD_LIMIT_MS);
      await pipeline(contentOf(file), response, { signal }).catch(() => response.destroy());
    });
  }

  /** Makes a new cluster from a decrypted backup, which is the body. */
  @Post('restore')
  async restore(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Req() { raw, headers }: FastifyRequest,
  ): Promise<Cluster> {
    if (headers['content-type'] !== ARCHIVE_TYPE)
      throw new EbbtideError('invalid', `The body must be a decrypted backup, of the type ${ARCHIVE_TYPE}.`);
    // The connection must outlive a refusal, to carry it.
    const upload = raw.iterator({ destroyOnReturn: false });
    try {
      return await this.transfers.take(account, () => this.restores.restore(account, name, upload));
    } catch (error) {
      throw raw.errored ? new EbbtideError('invalid', 'The upload was cut off.') : error;
    } finally {
      raw.resume();
    }
  }
}
