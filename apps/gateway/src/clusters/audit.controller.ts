import { OwnedClusters } from '@ebbtide/clusters';
import { AUDIT_TAIL, AuditQuery, ClusterName, EbbtideError } from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Controller, Get, Query, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Account, AccountGuard, Needs } from '../accounts/account.guard';
import { ControlPlaneClient } from '../control-plane/control-plane-client';
import { GatewaySettings } from '../settings';
import { Named } from './parameters';

@Controller('v1/clusters/:name/audit')
@UseGuards(AccountGuard)
export class AuditController {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly clusters: OwnedClusters,
    private readonly controlPlane: ControlPlaneClient,
  ) {}

  /** Returns the newest events of the cluster's audit log. @produces application/x-ndjson */
  @Get()
  @Needs('admin')
  async tail(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Query(validated(AuditQuery)) { tail }: AuditQuery,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const { spec } = await this.clusters.get(account, name);
    if (!this.settings.auditPolicy)
      throw new EbbtideError(
        'conflict',
        'No cluster has an audit log: the operator has set no EBBTIDE_AUDIT_POLICY.',
      );
    const lines = await this.controlPlane.call<string[]>(
      `clusters/${spec.id}/audit?lines=${Number(tail ?? AUDIT_TAIL.usual)}`,
    );
    const body = lines.filter(isWhole).map((line) => `${line}\n`);
    await reply.type('application/x-ndjson').send(body.join(''));
  }
}

/** An API server that was killed may have left half a line. */
function isWhole(line: string): boolean {
  try {
    JSON.parse(line);
    return true;
  } catch {
    return false;
  }
}
