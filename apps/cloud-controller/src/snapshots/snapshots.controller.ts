import { createHash, timingSafeEqual } from 'node:crypto';
import { AboutClusterId, EbbtideError, type AboutCluster, type SnapshotReply } from '@ebbtide/sdk';
import { Handles, ServiceSettings, validated } from '@ebbtide/service';
import { Controller, Get, Headers, Param } from '@nestjs/common';
import { Snapshots } from './snapshots';

@Controller('v1/snapshots')
export class SnapshotsController {
  constructor(
    private readonly settings: ServiceSettings,
    private readonly snapshots: Snapshots,
  ) {}

  @Handles('ebb.v1.cloud-controller.snapshot')
  overNats({ cluster }: AboutCluster): SnapshotReply {
    return this.reply(cluster.id);
  }

  /** Requires the same token as NATS does. */
  @Get(':id')
  overHttp(
    @Headers('authorization') authorization: string | undefined,
    @Param(validated(AboutClusterId)) { id }: AboutClusterId,
  ): SnapshotReply {
    const { natsToken, natsUser, natsCert } = this.settings;
    if (!natsToken && (natsUser ?? natsCert))
      throw new EbbtideError(
        'forbidden',
        'This installation does not use a NATS token, so snapshots are served only over NATS.',
      );
    const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
    if (natsToken && !timingSafeEqual(digest(authorization ?? ''), digest(`Bearer ${natsToken}`)))
      throw new EbbtideError(
        'unauthorized',
        'The Authorization header must be "Bearer" followed by the NATS token.',
      );
    return this.reply(id);
  }

  private reply(clusterId: string): SnapshotReply {
    const snapshot = this.snapshots.of(clusterId);
    if (!snapshot)
      throw new EbbtideError('not-found', `No snapshot of cluster ${clusterId} has been published.`);
    return { snapshot };
  }
}
