import { ID_PATTERN, type Cluster } from '@ebbtide/sdk';

export const ORPHAN_GRACE_MS = 5 * 60_000;

/**
 * Whether to stop the control plane of a Cluster that has been missing since `missingSince`. Never if the list of
 * Clusters failed, is empty or has an invalid id, since the hosting cluster may be in the middle of a restore.
 */
export function mayReclaim(missingSince: number, clusters: Cluster[] | 'unknown', now: number): boolean {
  if (clusters === 'unknown' || clusters.length === 0) return false;
  return now - missingSince >= ORPHAN_GRACE_MS && clusters.every(({ spec }) => ID_PATTERN.test(spec.id));
}
