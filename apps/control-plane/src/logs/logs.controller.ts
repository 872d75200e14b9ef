import { json } from 'node:stream/consumers';
import { Archive } from '@ebbtide/archive';
import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, isDeleting, keepsLogs, type LogWrite, type StoredLog } from '@ebbtide/sdk';
import { Controller, Get, HttpCode, Param, Post, Req } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';

@Controller('v1/clusters/:id/logs')
export class LogsController {
  constructor(
    private readonly hosting: Hosting,
    private readonly archive: Archive,
  ) {}

  @Get()
  async list(@Param('id') id: string): Promise<StoredLog[]> {
    return this.isKeeping(id) ? this.archive.logs(id) : [];
  }

  @Get(':log')
  read(@Param('id') id: string, @Param('log') log: string): Promise<Buffer> {
    if (!this.isKeeping(id)) throw new EbbtideError('not-found', 'The cluster keeps no logs.');
    return this.archive.readLog(id, log);
  }

  @Post()
  @HttpCode(200)
  async write(@Param('id') id: string, @Req() { raw }: FastifyRequest): Promise<StoredLog[]> {
    // The parser's message would quote the body, which may hold a secret.
    const writes = await json(raw).catch(() => undefined);
    if (!writes) throw new EbbtideError('invalid', 'The body must be JSON.');
    // This is checked after the upload, so that a slow one does not restore logs that were erased meanwhile.
    if (!this.isKeeping(id)) throw new EbbtideError('conflict', 'The cluster keeps no logs.');
    return this.archive.writeLogs(id, writes as LogWrite[]);
  }

  /** Also ensures that the id, which becomes part of a path, is a real cluster's. */
  private isKeeping(id: string): boolean {
    const cluster = this.hosting.cluster(id);
    return cluster !== undefined && keepsLogs(cluster) && !isDeleting(cluster);
  }
}
