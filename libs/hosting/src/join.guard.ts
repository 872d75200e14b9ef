import { setTimeout as sleep } from 'node:timers/promises';
import { COMMANDS, EbbtideError, type ClusterRef, type Command } from '@ebbtide/sdk';
import { ServiceSettings } from '@ebbtide/service';
import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Hosting } from './hosting';
import type { Owner } from './cluster-controller';

/** Of the command's time-out. */
const PATIENCE = 0.8;

/**
 * A process that runs one cluster hears every command, and the first answer counts. So it refuses another
 * cluster's command only after the process that runs that cluster has had its time.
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
    // The request has yet to be validated.
    const { cluster, claimUid } = rpc.getData<{ cluster?: ClusterRef; claimUid?: string } | null>() ?? {};
    if (!cluster && !claimUid) return true;
    const owner = (): Owner | undefined =>
      cluster
        ? (this.hosting.cluster(cluster.id)?.metadata ?? cluster)
        : this.hosting.claim(claimUid ?? '')?.spec.cluster;
    if (this.hosting.runs(owner())) return true;
    return sleep(COMMANDS[subject].timeoutMs * PATIENCE).then(() => {
      // The watched copies may have been behind.
      if (this.hosting.runs(owner())) return true;
      throw new EbbtideError(
        'unavailable',
        `${subject} was refused: the one service that answered runs another cluster, by its EBBTIDE_JOIN.`,
      );
    });
  }
}
