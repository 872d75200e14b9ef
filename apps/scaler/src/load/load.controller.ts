import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, isLive, type AboutCluster, type LoadReply } from '@ebbtide/sdk';
import { Handles, truncateToFitReply } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { nodeLoadsOf } from './node-loads';
import { Snapshots } from './snapshots';
import { workloadListOf } from './workloads';

/** The workloads fit in the room that the longest list of nodes leaves in a NATS message. */
const BOUNDS = { entries: 200, bytes: 100_000 };

@Controller()
export class LoadController {
  constructor(
    private readonly hosting: Hosting,
    private readonly snapshots: Snapshots,
  ) {}

  @Handles('ebb.v1.scaler.load')
  async load({ cluster: { id, name } }: AboutCluster): Promise<LoadReply> {
    const snapshot = await this.snapshots.withWarnings(id);
    if (!snapshot) throw new EbbtideError('unavailable', `The pods of cluster ${name} can't be read now.`);
    const nodes = nodeLoadsOf(this.hosting.nodeClaimsOf(id).filter(isLive), snapshot);
    return { nodes: truncateToFitReply(nodes), workloads: workloadListOf(snapshot, BOUNDS) };
  }
}
