import type { Clock } from '@ebbtide/clock';
import { withTransitionTime } from '@ebbtide/hosting';
import type { Cluster, ClusterStatus } from '@ebbtide/sdk';
import { explain, recordedRestriction, STORAGE_LIMITED, type Restriction } from './restriction';

/** A smaller change in size is not written to the status, since heartbeats and Events change it constantly. */
const NOTABLE_BYTES = 32 * 1024;
const NOTABLE_SHARE = 0.02;

export interface StorageUsage {
  bytes: number;
  limit: number;
  restriction: Restriction | undefined;
  /** Explains the limit, if it comes from the account's quota and not from the cluster's own setting. */
  note?: string;
}

/** Whether the status needs an update: `urgent` if the next start depends on it, or `size` if only the size changed. */
export function statusChangeOf(
  cluster: Cluster,
  { bytes, limit, restriction }: StorageUsage,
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
  { bytes, limit, restriction, note }: StorageUsage,
  clock: Clock,
): Partial<ClusterStatus> {
  const storage = { bytes, limit };
  if (!restriction) return { storage };
  const message = explain(restriction, storage, note);
  const condition = { type: STORAGE_LIMITED, status: 'True', reason: restriction, message } as const;
  return { storage, conditions: [withTransitionTime(cluster, condition, clock)] };
}
