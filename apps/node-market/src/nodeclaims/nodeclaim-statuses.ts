import { isConflict } from '@ebbtide/controller-kit';
import { Hosting, isUnchanged } from '@ebbtide/hosting';
import { Bus, EbbtideError, NodeClaims, type NodeClaim, type NodeClaimStatus } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';

const MAX_ATTEMPTS = 8;

/** The only writer of NodeClaim statuses. */
@Injectable()
export class NodeClaimStatuses {
  constructor(
    private readonly hosting: Hosting,
    private readonly bus: Bus,
    private readonly log: Log,
  ) {}

  /** Fails with a conflict if the NodeClaim changed since it was read. Writes nothing if the status is unchanged. */
  async write(claim: NodeClaim, status: NodeClaimStatus): Promise<NodeClaim> {
    if (isUnchanged(claim.status, status)) return claim;
    const written = this.hosting.nodeClaims.observe(
      await this.hosting.api.replace(NodeClaims, { ...claim, status }, 'status'),
    );
    if (status.phase !== claim.status.phase) {
      const event = { cluster: claim.spec.cluster, claim: claim.metadata.name, phase: status.phase };
      this.log.info({ ...event, why: status.message }, 'A NodeClaim changed phase');
      this.bus.emit('ebb.v1.event.claim', event);
    }
    return written;
  }

  /** Like `write`, but after a conflict it reads the NodeClaim again and calls `decide` again. */
  async update(
    claim: NodeClaim,
    decide: (latest: NodeClaim) => NodeClaimStatus,
    attempt = 1,
  ): Promise<NodeClaim> {
    try {
      return await this.write(claim, decide(claim));
    } catch (error) {
      if (!isConflict(error) || attempt === MAX_ATTEMPTS) throw error;
      const latest = await this.hosting.api.get(NodeClaims, claim.metadata);
      if (latest?.metadata.uid !== claim.metadata.uid)
        throw new EbbtideError('unavailable', 'The NodeClaim has just been deleted.');
      return this.update(latest, decide, attempt + 1);
    }
  }
}
