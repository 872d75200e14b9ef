import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, type CollectLogsReply, type CollectLogsRequest } from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { LogCollectionReconciler } from './collection.reconciler';

@Controller()
export class LogCollectionController {
  constructor(
    private readonly hosting: Hosting,
    private readonly collection: LogCollectionReconciler,
  ) {}

  /** Answers once the output of the node's containers is stored. Only the leader knows the pods that were deleted. */
  @Handles('ebb.v1.gateway.collect-logs')
  async collect({ cluster, claimUid }: CollectLogsRequest): Promise<CollectLogsReply> {
    if (!this.hosting.leadership.holds) return { collected: false };
    if (this.hosting.nodeClaim(claimUid)?.spec.cluster.id !== cluster.id || !this.hosting.manages(cluster))
      throw new EbbtideError('not-found', 'The cluster holds no such node.');
    await this.collection.flush(claimUid);
    return { collected: true };
  }
}
