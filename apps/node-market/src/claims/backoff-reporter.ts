import { ifAbsent, WorkQueue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { Clusters, type Condition } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { provisionBackoff } from './backoff';

const TYPE = 'NodeProvisionBackoff';

/** Keeps a condition on each Cluster whose claims keep coming to nothing. */
@Injectable()
export class BackoffReporter implements OnApplicationBootstrap {
  constructor(
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const queue = new WorkQueue('backoffs', this.log, (id) => this.report(id).catch(ifAbsent));
    this.hosting.claims.onChange(({ spec }) => queue.add(spec.cluster.id));
    this.hosting.clusters.onChange(({ spec }) => queue.add(spec.id));
  }

  private async report(clusterId: string): Promise<undefined> {
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster) return;
    const present = cluster.status.conditions?.find(({ type }) => type === TYPE);
    const backoff = provisionBackoff(this.hosting.claimsOf(clusterId));
    const message =
      backoff &&
      `Claims that came to nothing: ${backoff.failures}. The next attempt is not before ${new Date(backoff.notBefore).toISOString()}. ${backoff.lastCause}`;
    if (message === present?.message) return;
    const lastTransitionTime = present?.lastTransitionTime ?? new Date().toISOString();
    const conditions: Condition[] = message
      ? [{ type: TYPE, status: 'True', reason: 'MarketProvisionsFailing', message, lastTransitionTime }]
      : [];
    const { namespace, name, uid } = cluster.metadata;
    const object = { metadata: { namespace, name, uid }, status: { conditions } };
    this.hosting.clusters.observe(await this.hosting.api.apply(Clusters, object, 'node-market', 'status'));
  }
}
