import { isConflict } from '@ebbtide/controller-kit';
import {
  Clusters,
  isHibernating,
  isInService,
  isOverWakeCap,
  isTraffic,
  MAX_WAKES_KEPT,
  refOf,
  trafficWakesOn,
  utcDay,
  type Cluster,
  type ClusterStatus,
  type Wake,
} from '@ebbtide/sdk';
import type { Hosting } from './hosting';

export type WakeCause = Omit<Wake, 'at'>;

export function usedUntil({ status }: Cluster): number {
  return status.usedUntil ? Date.parse(status.usedUntil) : 0;
}

/**
 * Moves `status.usedUntil` forward, which wakes the control plane if it sleeps. If the cluster hibernates, this also
 * ends the hibernation and records the cause, unless the cluster is off, or the cause is traffic and the day's cap has
 * been reached.
 */
export async function keepAwake(
  hosting: Hosting,
  cluster: Cluster,
  untilMs: number,
  cause: WakeCause,
): Promise<Cluster> {
  const now = hosting.clock.now();
  const wakes = isHibernating(cluster);
  if (wakes && (!isInService(cluster) || (isTraffic(cause) && isOverWakeCap(cluster, now)))) return cluster;
  const { uid, resourceVersion } = cluster.metadata;
  // Only a use after the sleep began wakes a control plane, and the clock that recorded the sleep may be ahead of ours.
  const afterSleep = Date.parse(cluster.status.asleepSince ?? '') + 1 || 0;
  const patch = {
    // Of several gateway replicas that wake a cluster at once, only one may record and count the wake.
    metadata: { uid, ...(wakes && { resourceVersion }) },
    status: {
      usedUntil: new Date(Math.max(untilMs, usedUntil(cluster), afterSleep)).toISOString(),
      ...(wakes && wokenStatus(cluster, cause, now)),
    },
  };
  const latest = await hosting.api
    .patch(Clusters, cluster.metadata, patch, 'status')
    .catch(async (error: unknown) => {
      const read = isConflict(error) && (await hosting.readCluster(refOf(cluster)));
      if (!read) throw error;
      return read;
    });
  hosting.clusters.observe(latest);
  // The cluster may have begun to hibernate since it was read.
  return isHibernating(latest) ? keepAwake(hosting, latest, untilMs, cause) : latest;
}

function wokenStatus(cluster: Cluster, cause: WakeCause, now: number): Partial<ClusterStatus> {
  const { hibernation, wakes = [] } = cluster.status;
  const at = new Date(now).toISOString();
  return {
    hibernation: hibernation && { ...hibernation, wokenAt: at },
    wakes: [{ at, ...cause }, ...wakes].slice(0, MAX_WAKES_KEPT),
    ...(isTraffic(cause) && { trafficWakes: { day: utcDay(now), count: trafficWakesOn(cluster, now) + 1 } }),
  };
}
