import { idleAfterMsOf, isHibernating, parseSleepAfter, type Cluster, type NodeClaim } from '@ebbtide/sdk';
import type { ClusterSettings } from './settings';

/** A hibernating cluster's control plane runs this long after its last node, to record that its pods are gone. */
const SLEEP_AFTER_HIBERNATING_MS = 1_000;

/** How long the control plane must be unused before it sleeps. Infinity means never. */
export function sleepAfterMsOf(cluster: Cluster, settings: ClusterSettings): number {
  const own = parseSleepAfter(cluster.spec.sleepAfter ?? '') ?? settings.sleepAfterMs;
  if (own === Infinity) return own;
  return Math.min(own, isHibernating(cluster) ? SLEEP_AFTER_HIBERNATING_MS : idleAfterMsOf(cluster));
}

export function hasUnreleasedNodes({ claims }: { claims: readonly NodeClaim[] }): boolean {
  return claims.some(({ status }) => status.teardown !== 'Done');
}
