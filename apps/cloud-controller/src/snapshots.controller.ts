import { EbbtideError, type AboutCluster, type SnapshotReply } from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { Snapshots } from './snapshots';

@Controller()
export class SnapshotsController {
  constructor(private readonly snapshots: Snapshots) {}

  @Handles('ebb.v1.cloud-controller.snapshot')
  snapshot({ cluster }: AboutCluster): SnapshotReply {
    const snapshot = this.snapshots.of(cluster.id);
    if (!snapshot)
      throw new EbbtideError('not-found', `No snapshot of cluster ${cluster.id} has been published.`);
    return { snapshot };
  }
}
