import { pipeline } from 'node:stream/promises';
import { STALL_LIMIT_MS } from '@ebbtide/clusters';
import {
  ARCHIVE_TYPE,
  BackupRequest,
  ClusterName,
  EbbtideError,
  RestoreVolumeRequest,
  type BackupScheduleReport,
  type Cluster,
  type NarrowToken,
  type RestoredVolume,
  type StoredBackup,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, HttpCode, Post, Req, Res, UseGuards } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Account, AccountGuard, Narrow, Needs } from '../accounts/account.guard';
import { seenByToken } from '../accounts/token-scope';
import { clusterRoute, ControlPlaneClient } from '../control-plane/control-plane-client';
import { ClusterUpdates } from './cluster-updates';
import { Named } from './parameters';

@Controller('v1/clusters/:name')
@UseGuards(AccountGuard)
export class BackupsController {
  constructor(
    private readonly controlPlane: ControlPlaneClient,
    private readonly updates: ClusterUpdates,
    { httpAdapter }: HttpAdapterHost,
  ) {
    // Leaves the body unread, for `restore` to stream.
    httpAdapter
      .getInstance<FastifyInstance>()
      .addContentTypeParser(ARCHIVE_TYPE, (_, __, done) => done(null));
  }

  /** Lists the cluster's stored backups. */
  @Get('backups')
  @Needs('admin')
  list(@Account() account: string, @Named() { name }: ClusterName): Promise<StoredBackup[]> {
    return this.controlPlane.call(`${clusterRoute(account, name)}/backups`);
  }

  /** Brings the cluster's next stored backup forward, even if it has no schedule. It does not wake the cluster. */
  @Post('backups')
  @Needs('admin')
  @HttpCode(202)
  async request(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Named() { name }: ClusterName,
  ): Promise<Cluster> {
    return seenByToken(token, await this.updates.requestBackup(account, name));
  }

  /** Returns the schedule of stored backups that is in force for the cluster. */
  @Get('backups/schedule')
  @Needs('admin')
  schedule(@Account() account: string, @Named() { name }: ClusterName): Promise<BackupScheduleReport> {
    return this.controlPlane.call(`${clusterRoute(account, name)}/backups/schedule`);
  }

  // A backup holds the cluster's keys, which would outlive a narrow token, so this route is closed to them.
  /** Streams a new backup of the cluster, encrypted for the given recipient. @produces application/octet-stream */
  @Post('backup')
  async backUp(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(BackupRequest)) body: BackupRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const file = await this.controlPlane.open(`${clusterRoute(account, name)}/backup`, {
      caller: reply.raw,
      body,
    });
    const response = reply.hijack().raw.writeHead(200, { 'content-type': 'application/octet-stream' });
    response.setTimeout(STALL_LIMIT_MS, () => response.destroy());
    // A failure closes the client's connection, and the control-plane service logs it.
    await pipeline(file, response).catch(() => undefined);
  }

  /** Creates a cluster from the decrypted backup in the request body. */
  @Post('restore')
  restore(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Req() { headers }: FastifyRequest,
    @Res({ passthrough: true }) { raw }: FastifyReply,
  ): Promise<Cluster> {
    if (headers['content-type'] !== ARCHIVE_TYPE)
      throw new EbbtideError('invalid', `The body must be a decrypted backup, of the type ${ARCHIVE_TYPE}.`);
    return this.controlPlane.call(`${clusterRoute(account, name)}/restore`, { caller: raw, body: 'stream' });
  }

  /** Restores the data of one detached volume from a stored backup. */
  @Post('restore-volume')
  @Needs('admin')
  @HttpCode(200)
  restoreVolume(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Named() { name }: ClusterName,
    @Body(validated(RestoreVolumeRequest)) body: RestoreVolumeRequest,
    @Res({ passthrough: true }) { raw }: FastifyReply,
  ): Promise<RestoredVolume> {
    return this.controlPlane.call(`${clusterRoute(account, name)}/restore-volume`, {
      caller: raw,
      body,
      isNarrow: token !== undefined,
    });
  }
}
