import { setTimeout as sleep } from 'node:timers/promises';
import { COMMANDS, EbbtideError, type ClusterRef, type Command } from '@ebbtide/sdk';
import { ServiceSettings } from '@ebbtide/service';
import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Hosting } from './hosting';
import type { Owner } from './cluster-controller';

/** The fraction of a command's time-out to wait before rejecting it. */
const WAIT_FRACTION = 0.8;

/**
 * Rejects commands for clusters that this process does not manage (`EBBTIDE_JOIN`). A process that manages one cluster
 * receives every command, and the sender uses the first reply. So the rejection is delayed, to let the process that
 * does manage the cluster reply first.
 */
@Injectable()
export class JoinGuard implements CanActivate {
  constructor(
    private readonly settings: ServiceSettings,
    private readonly hosting: Hosting,
  ) {}

  canActivate(context: ExecutionContext): true | Promise<true> {
    if (this.settings.join === 'all' || context.getType() !== 'rpc') return true;
    const rpc = context.switchToRpc();
    const subject = rpc.getContext<{ getSubject(): Command }>().getSubject();
    // Guards run before validation, so the request may have any shape.
    const { cluster, claimUid } = rpc.getData<{ cluster?: ClusterRef; claimUid?: string } | null>() ?? {};
    if (!cluster && !claimUid) return true;
    const owner = (): Owner | undefined =>
      cluster
        ? (this.hosting.cluster(cluster.id)?.metadata ?? cluster)
        : this.hosting.nodeClaim(claimUid ?? '')?.spec.cluster;
    if (this.hosting.manages(owner())) return true;
    return sleep(COMMANDS[subject].timeoutMs * WAIT_FRACTION).then(() => {
      // The informers' caches may have been stale at the first check.
      if (this.hosting.manages(owner())) return true;
      throw new EbbtideError(
        'unavailable',
        'The only service instance that answered manages another cluster, because of its EBBTIDE_JOIN setting.',
      );
    });
  }
}
