import { timed } from '@ebbtide/hosting';
import type { Cluster, ClusterStatus } from '@ebbtide/sdk';
import { explain, recordedRestriction, STORAGE_LIMITED, type Restriction } from './restriction';

/** A smaller change isn't worth a write: heartbeats and events make one all the time. */
const NOTABLE_BYTES = 32 * 1024;
const NOTABLE_SHARE = 0.02;

export interface Standing {
  bytes: number;
  limit: number;
  restriction: Restriction | undefined;
  /** Where the limit comes from, if not from the cluster. */
  note?: string;
}

/** How the status differs: in what a start depends on, only in the size, or not notably. */
export function newsOf(
  cluster: Cluster,
  { bytes, limit, restriction }: Standing,
): 'urgent' | 'size' | undefined {
  const { storage } = cluster.status;
  if (storage?.limit !== limit || recordedRestriction(cluster) !== restriction) return 'urgent';
  if (storage.bytes > limit !== bytes > limit) return 'urgent';
  return Math.abs(bytes - storage.bytes) > Math.max(NOTABLE_BYTES, NOTABLE_SHARE * bytes)
    ? 'size'
    : undefined;
}

export function storageStatus(
  cluster: Cluster,
  { bytes, limit, restriction, note }: Standing,
): Partial<ClusterStatus> {
  const storage = { bytes, limit };
  if (!restriction) return { storage };
  const message = explain(restriction, storage, note);
  return {
    storage,
    conditions: [timed(cluster, { type: STORAGE_LIMITED, status: 'True', reason: restriction, message })],
  };
}
