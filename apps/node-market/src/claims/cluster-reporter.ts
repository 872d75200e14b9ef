import { ifAbsent } from '@ebbtide/controller-kit';
import { applyStatus, Hosting, isUnchanged } from '@ebbtide/hosting';
import { isAsleep, refOf } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { SignInStates } from '../accounts/sign-in-states';
import { fewAtOnce, pacedByNodes } from '../sweeps';
import { clusterReport, OWN_CONDITIONS } from './cluster-report';

/** Tells on each Cluster when its first node expires, and what keeps it from renting. */
@Injectable()
export class ClusterReporter implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly signIns: SignInStates,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue(
      'reports',
      pacedByNodes(
        this.hosting,
        fewAtOnce((id) => this.report(id).catch(ifAbsent)),
      ),
    );
    const clustersIn = this.hosting.clusters.index(({ metadata }) => metadata.namespace);
    this.hosting.claims.onChange(({ spec }) => queue.addCluster(spec.cluster));
    this.hosting.clusters.onChange((cluster) => queue.addCluster(refOf(cluster)));
    this.signIns.secrets.onChange(({ metadata }) =>
      clustersIn(metadata?.namespace ?? '').forEach((cluster) => queue.addCluster(refOf(cluster))),
    );
  }

  private async report(clusterId: string): Promise<undefined> {
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster) return;
    const { nodeExpiry, conditions: all = [] } = cluster.status;
    const conditions = Object.values(OWN_CONDITIONS).flatMap((own) => all.filter(({ type }) => type === own));
    const claims = this.hosting.claimsOf(clusterId);
    const obstacle = this.signIns.obstacle(cluster);
    // With nothing to take back or to warn of, its report can wait until it wakes.
    if (isAsleep(cluster) && claims.length + conditions.length === 0 && obstacle?.reason !== 'SignInAgain')
      return;
    const status = clusterReport(claims, obstacle, conditions, Date.now());
    if (!isUnchanged({ nodeExpiry, conditions }, status))
      await applyStatus(this.hosting, cluster, 'node-market', status);
  }
}
