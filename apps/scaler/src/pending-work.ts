import { createHash } from 'node:crypto';
import { ifAbsent, type Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { Roles } from '@ebbtide/pods';
import {
  Bus,
  Clusters,
  isAsleep,
  isInService,
  refOf,
  wasUsedInSleep,
  type Cluster,
  type PendingWork,
} from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { rentableShapes } from '@ebbtide/settings';
import { Injectable } from '@nestjs/common';
import { capsOf } from './cluster-state';
import { findingsOf, type Outcome } from './findings';
import { ScalerSettings } from './settings';
import { UNREAD } from './warnings';

/** Every service watches every Cluster, so its status stays small. */
const BOUNDS = { entries: 20, bytes: 4_000 };
const ZONES_RECHECK_MS = 60_000;
const WAKE_MS = 5_000;

/** What a cluster that has neither demand nor a node leaves undone. Undefined if there is nothing. */
export function pendingWorkOf(outcome: Outcome, offer: string): PendingWork | undefined {
  const { state, plan } = outcome;
  if (plan.demand || state.nodes.length > 0) return undefined;
  const findings = findingsOf(outcome, plan.explain().pods, UNREAD, BOUNDS);
  const { pods, notRunning, blocked } = findings;
  if (pods.length === 0 && !notRunning && !blocked) return undefined;
  const roles = new Roles(state);
  const wantsNode = state.pods.some((pod) => !pod.spec?.nodeName && roles.of(pod) === 'demand');
  return wantsNode ? { ...findings, offer, zones: state.zones && [...state.zones] } : findings;
}

/** Stands for all outside the cluster that decides whether a node could be rented for a pod, but the zones. */
export function offerOf(settings: ScalerSettings, cluster: Cluster): string {
  const offer = JSON.stringify([rentableShapes(settings), capsOf(settings, cluster)]);
  return createHash('sha256').update(offer).digest('hex').slice(0, 16);
}

/** Wakes a cluster that sleeps with waiting pods when other shapes, limits or zones might let them run. */
@Injectable()
export class PendingWorkReconciler implements OnLeading {
  constructor(
    private readonly settings: ScalerSettings,
    private readonly hosting: Hosting,
    private readonly bus: Bus,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('pending-work', (id) => this.reconcile(this.hosting.cluster(id)));
    this.hosting.clusters.onChange((cluster) => {
      if (sleepsOnPods(cluster)) queue.addCluster(refOf(cluster));
    });
  }

  private async reconcile(cluster: Cluster | undefined): Promise<Requeue> {
    if (!cluster || !sleepsOnPods(cluster)) return undefined;
    const { offer, zones: known } = cluster.status.pendingWork ?? {};
    if (offer === offerOf(this.settings, cluster)) {
      if (!known) return undefined;
      const { zones } = await this.bus.send('ebb.v1.node-market.zones', { cluster: refOf(cluster) });
      if (zones.every((zone) => known.includes(zone))) return { at: Date.now() + ZONES_RECHECK_MS };
    }
    const { uid, resourceVersion } = cluster.metadata;
    const status = { usedUntil: new Date(Date.now() + WAKE_MS).toISOString() };
    await this.hosting.api
      .patch(Clusters, cluster.metadata, { metadata: { uid, resourceVersion }, status }, 'status')
      .catch(ifAbsent);
    return undefined;
  }
}

function sleepsOnPods(cluster: Cluster): boolean {
  const wantsNode = cluster.status.pendingWork?.offer !== undefined;
  return wantsNode && isAsleep(cluster) && isInService(cluster) && !wasUsedInSleep(cluster);
}
