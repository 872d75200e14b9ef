import { ID_PATTERN, type Cluster } from '@ebbtide/sdk';

export const ORPHAN_GRACE_MS = 5 * 60_000;

/**
 * Whether the port and programs of a cluster that has been missing since then may be taken back. A list that
 * failed, is empty, or has an entry that can't be told apart, may be a hosting cluster in the middle of a restore.
 */
export function mayReclaim(missingSince: number, clusters: Cluster[] | 'unknown', now: number): boolean {
  if (clusters === 'unknown' || clusters.length === 0) return false;
  return now - missingSince >= ORPHAN_GRACE_MS && clusters.every(({ spec }) => ID_PATTERN.test(spec.id));
}
