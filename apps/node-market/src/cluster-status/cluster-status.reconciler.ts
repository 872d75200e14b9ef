import { expiresAtOf, expiryWarning, warnsFrom } from '@ebbtide/authorization';
import { Clock } from '@ebbtide/clock';
import { ifAbsent, watch, type Requeue } from '@ebbtide/controller-kit';
import { applyStatus, Hosting, isUnchanged, requestFor } from '@ebbtide/hosting';
import { isAsleep, refOf } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { SignInSecrets } from '../accounts/sign-in-secrets';
import { intervalByNodeCount, MAX_CONCURRENT } from '../reconcile-limits';
import { clusterReport, OWN_CONDITIONS } from './cluster-status';

/** Writes to each Cluster's status when its first node expires, and why it can't rent nodes, if it can't. */
@Injectable()
export class ClusterStatusReconciler {
  constructor(
    private readonly hosting: Hosting,
    private readonly signIns: SignInSecrets,
    private readonly clock: Clock,
  ) {
    const clustersIn = hosting.clusters.index(({ metadata }) => metadata.namespace);
    hosting.controller({
      name: 'reports',
      for: watch(hosting.clusters, (cluster) => requestFor(refOf(cluster))),
      watches: [
        watch(hosting.nodeClaims, ({ spec }) => requestFor(spec.cluster)),
        watch(signIns.secrets, ({ metadata }) =>
          clustersIn(metadata?.namespace ?? '').map((cluster) => requestFor(refOf(cluster))),
        ),
      ],
      reconcile: (id) => this.reconcile(id).catch(ifAbsent),
      maxConcurrent: MAX_CONCURRENT,
      minIntervalMs: intervalByNodeCount(hosting),
    });
  }

  private async reconcile(clusterId: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster) return;
    const { nodeExpiry, conditions: all = [] } = cluster.status;
    const conditions = Object.values(OWN_CONDITIONS).flatMap((own) => all.filter(({ type }) => type === own));
    const claims = this.hosting.nodeClaimsOf(clusterId);
    const obstacle = this.signIns.obstacle(cluster);
    const now = this.clock.now();
    const expiresAt = obstacle ? undefined : expiresAtOf(this.signIns.of(cluster.spec.account));
    const warning = expiryWarning(expiresAt, now);
    const next = expiresAt && !warning ? { at: warnsFrom(expiresAt) } : undefined;
    const mustSignIn = warning !== undefined || obstacle?.reason === 'SignInAgain';
    // A sleeping cluster with no condition to clear and no warning to show is updated when it wakes.
    if (isAsleep(cluster) && claims.length + conditions.length === 0 && !mustSignIn) return next;
    const status = clusterReport(claims, obstacle, conditions, now, warning);
    if (!isUnchanged({ nodeExpiry, conditions }, status))
      await applyStatus(this.hosting, cluster, 'node-market', status);
    return next;
  }
}
