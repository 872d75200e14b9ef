import { pollUntil } from '@ebbtide/concurrency';
import { ifConflict } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import {
  EbbtideError,
  isAsleep,
  isHibernating,
  isInService,
  wasUsedInSleep,
  type AboutCluster,
  type ClusterRef,
  type HibernateReply,
} from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { HibernationReconciler } from './hibernation.reconciler';

/** How long to wait for a control plane that is starting. */
const LIMIT_MS = 15_000;

@Controller()
export class HibernationController {
  constructor(
    private readonly hosting: Hosting,
    private readonly hibernation: HibernationReconciler,
  ) {}

  @Handles('ebb.v1.scaler.hibernate')
  async hibernate({ cluster }: AboutCluster): Promise<HibernateReply> {
    let since: string | undefined;
    const attempt = async (): Promise<boolean> => (since = await this.attempt(cluster)) !== undefined;
    await pollUntil(attempt, { timeoutMs: LIMIT_MS, intervalMs: 100 });
    if (since) return { since };
    throw new EbbtideError(
      'unavailable',
      `The pods of cluster ${cluster.name} can't be read now, so it is not known whether it may hibernate. Try again.`,
    );
  }

  private async attempt(ref: ClusterRef): Promise<string | undefined> {
    const cluster = await this.hosting.readCluster(ref);
    if (!cluster) throw new EbbtideError('not-found', `Cluster ${ref.name} does not exist.`);
    if (!isInService(cluster))
      throw new EbbtideError('conflict', `Cluster ${ref.name} is off or being deleted.`);
    if (isHibernating(cluster)) return cluster.status.hibernation?.since;
    if (isAsleep(cluster) && !wasUsedInSleep(cluster)) return cluster.status.asleepSince;
    const use = this.hibernation.useIn(ref.id);
    if (!use) return undefined;
    if (use.obstacles.length > 0)
      throw new EbbtideError(
        'conflict',
        `Cluster ${ref.name} can't hibernate now. ${use.obstacles.join(' ')}`,
      );
    return this.hibernation.hibernate(cluster, use).catch(ifConflict);
  }
}
