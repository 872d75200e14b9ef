import type { Hosting } from '@ebbtide/hosting';
import { Clusters, parseSleepAfter, type Cluster, type NodeClaim } from '@ebbtide/sdk';
import type { ClusterSettings } from './settings';

/** How long the cluster must be unused before it sleeps. Infinity means never. */
export function sleepAfterMsOf({ spec }: Cluster, settings: ClusterSettings): number {
  return parseSleepAfter(spec.sleepAfter ?? '') ?? settings.sleepAfterMs;
}

export function usedUntil({ status }: Cluster): number {
  return status.usedUntil ? Date.parse(status.usedUntil) : 0;
}

/** Moves `status.usedUntil` forward, which wakes the cluster if it sleeps. */
export async function keepAwake(
  { api, clusters }: Hosting,
  cluster: Cluster,
  untilMs: number,
): Promise<Cluster> {
  const status = { usedUntil: new Date(Math.max(untilMs, usedUntil(cluster))).toISOString() };
  const patch = { metadata: { uid: cluster.metadata.uid }, status };
  return clusters.observe(await api.patch(Clusters, cluster.metadata, patch, 'status'));
}

export function hasUnreleasedNodes({ claims }: { claims: readonly NodeClaim[] }): boolean {
  return claims.some(({ status }) => status.teardown !== 'Done');
}
