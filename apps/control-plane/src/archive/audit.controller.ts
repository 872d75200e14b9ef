import { Archive } from '@ebbtide/archive';
import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, ID_PATTERN } from '@ebbtide/sdk';
import { Controller, Get, HttpCode, Param, Post, Query, Req } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';

@Controller('v1/clusters/:id/audit')
export class AuditController {
  constructor(
    private readonly hosting: Hosting,
    private readonly archive: Archive,
  ) {}

  @Get()
  tail(@Param('id') id: string, @Query('lines') lines: string): Promise<string[]> {
    // Validate the id, because it becomes part of a path on the archive's disk.
    if (!ID_PATTERN.test(id)) throw new EbbtideError('invalid', 'The path has no valid cluster id.');
    return this.archive.auditLog(id, Number(lines));
  }

  /** Stores audit events from an API server that has no persistent disk. It retries a batch that fails. */
  @Post()
  @HttpCode(200)
  async append(@Param('id') id: string, @Req() { raw }: FastifyRequest): Promise<object> {
    // A deleted cluster's audit log is being erased, so its events are dropped.
    if (this.hosting.cluster(id)) await this.archive.appendAudit(id, raw);
    return {};
  }
}
