import { ifAbsent, WorkQueue } from '@ebbtide/controller-kit';
import { Hosting, isUnchanged } from '@ebbtide/hosting';
import { Clusters } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Requesters } from '../contracts/requesters';
import { clusterReport, OWN_CONDITIONS } from './cluster-report';

/** Tells on each Cluster when its first node expires, and what keeps it from renting. */
@Injectable()
export class ClusterReporter implements OnApplicationBootstrap {
  constructor(
    private readonly hosting: Hosting,
    private readonly requesters: Requesters,
    private readonly log: Log,
  ) {}

  onApplicationBootstrap(): void {
    const queue = new WorkQueue('reports', this.log, (id) => this.report(id).catch(ifAbsent));
    const clustersIn = this.hosting.clusters.index(({ metadata }) => metadata.namespace);
    this.hosting.claims.onChange(({ spec }) => queue.add(spec.cluster.id));
    this.hosting.clusters.onChange(({ spec }) => queue.add(spec.id));
    this.requesters.secrets.onChange(({ metadata }) =>
      clustersIn(metadata?.namespace ?? '').forEach(({ spec }) => queue.add(spec.id)),
    );
  }

  private async report(clusterId: string): Promise<undefined> {
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster) return;
    const { nodeExpiry, conditions: all = [] } = cluster.status;
    const conditions = Object.values(OWN_CONDITIONS).flatMap((own) => all.filter(({ type }) => type === own));
    const status = clusterReport(
      this.hosting.claimsOf(clusterId),
      this.requesters.obstacle(cluster),
      conditions,
      Date.now(),
    );
    if (isUnchanged({ nodeExpiry, conditions }, status)) return;
    const { namespace, name, uid } = cluster.metadata;
    const object = { metadata: { namespace, name, uid }, status };
    this.hosting.clusters.observe(await this.hosting.api.apply(Clusters, object, 'node-market', 'status'));
  }
}
