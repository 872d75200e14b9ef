import { createHash } from 'node:crypto';
import { Clock } from '@ebbtide/clock';
import { ifAbsent, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, requestFor } from '@ebbtide/hosting';
import { Roles } from '@ebbtide/pods';
import {
  Bus,
  Clusters,
  isAsleep,
  isHibernating,
  isInService,
  refOf,
  wasUsedInSleep,
  type Cluster,
  type PendingWork,
} from '@ebbtide/sdk';
import { rentableShapes } from '@ebbtide/settings';
import { Injectable } from '@nestjs/common';
import { findingsOf, type PlanResult } from '../findings/findings';
import { NO_WARNINGS_READ } from '../findings/warnings';
import { limitsOf, ScalerSettings } from '../settings';

/** These limits keep `status.pendingWork` small, because every service watches every Cluster. */
const BOUNDS = { entries: 20, bytes: 4_000 };
const ZONES_RECHECK_MS = 60_000;
const WAKE_MS = 5_000;

/** What is left waiting in a cluster that has no demand and no nodes, and so may sleep. Undefined if nothing is. */
export function pendingWorkOf(outcome: PlanResult, offer: string): PendingWork | undefined {
  const { state, plan } = outcome;
  if (plan.demand || state.nodes.length > 0) return undefined;
  const findings = findingsOf(outcome, plan.explain().pods, NO_WARNINGS_READ, BOUNDS);
  const { pods, notRunning, blocked } = findings;
  if (pods.length === 0 && !notRunning && !blocked) return undefined;
  const roles = new Roles(state);
  const wantsNode = state.pods.some((pod) => !pod.spec?.nodeName && roles.of(pod) === 'demand');
  return wantsNode ? { ...findings, offer, zones: state.zones && [...state.zones] } : findings;
}

/** A hash of the shapes and limits. Apart from the zones, only a change in these can let a node be rented for a waiting pod. */
export function offerHash(settings: ScalerSettings, cluster: Cluster): string {
  const offer = JSON.stringify([rentableShapes(settings), limitsOf(settings, cluster)]);
  return createHash('sha256').update(offer).digest('hex').slice(0, 16);
}

/** Wakes a cluster that sleeps with waiting pods when other shapes, limits or zones might let them run. */
@Injectable()
export class PendingWorkReconciler {
  constructor(
    private readonly settings: ScalerSettings,
    private readonly hosting: Hosting,
    private readonly bus: Bus,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'pending-work',
      for: watch(hosting.clusters, (cluster) => sleepsWithPendingPods(cluster) && requestFor(refOf(cluster))),
      reconcile: (id) => this.reconcile(hosting.cluster(id)),
    });
  }

  private async reconcile(cluster: Cluster | undefined): Promise<Requeue> {
    if (!cluster || !sleepsWithPendingPods(cluster)) return undefined;
    const { offer, zones: known } = cluster.status.pendingWork ?? {};
    if (offer === offerHash(this.settings, cluster)) {
      if (!known) return undefined;
      const { zones } = await this.bus.send('ebb.v1.node-market.zones', { cluster: refOf(cluster) });
      if (zones.every((zone) => known.includes(zone))) return { at: this.clock.now() + ZONES_RECHECK_MS };
    }
    const { uid, resourceVersion } = cluster.metadata;
    const status = { usedUntil: new Date(this.clock.now() + WAKE_MS).toISOString() };
    await this.hosting.api
      .patch(Clusters, cluster.metadata, { metadata: { uid, resourceVersion }, status }, 'status')
      .catch(ifAbsent);
    return undefined;
  }
}

function sleepsWithPendingPods(cluster: Cluster): boolean {
  const wantsNode = cluster.status.pendingWork?.offer !== undefined && !isHibernating(cluster);
  return wantsNode && isAsleep(cluster) && isInService(cluster) && !wasUsedInSleep(cluster);
}
