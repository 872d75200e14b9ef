import { conditionOf } from '@ebbtide/hosting';
import { isAsleep, isDeleting, openBackupRequest, parseDuration, type Cluster } from '@ebbtide/sdk';

export const BACKED_UP = 'BackedUp';
/** The condition's reason if the cluster was off during the backup. Its data can't change until its spec does. */
export const STORED_WHILE_OFF = 'StoredWhileOff';

/** Requests can't cause backups more often than the shortest schedule does. */
const REQUEST_GAP_MS = 60_000;

export function mayBeBackedUp(cluster: Cluster): boolean {
  return !cluster.spec.restoring && !isDeleting(cluster);
}

/** How often the cluster is backed up, if at all. */
export function intervalOf(cluster: Cluster, defaultMs: number | undefined): number | undefined {
  const { backups } = cluster.spec;
  if (!mayBeBackedUp(cluster)) return undefined;
  return (backups?.every === undefined ? defaultMs : parseDuration(backups.every)) || undefined;
}

/** Whether the backup interval has passed, and the cluster's data may have changed since the last backup. */
export function isDue(cluster: Cluster, everyMs: number, lastAt: number | undefined, now: number): boolean {
  if (now < (lastAt ?? Date.parse(cluster.metadata.creationTimestamp)) + everyMs) return false;
  if (lastAt === undefined || Date.parse(cluster.status.secretsWrittenAt ?? '') >= lastAt) return true;
  if (isAsleep(cluster)) return !(Date.parse(cluster.status.asleepSince ?? '') < lastAt);
  const last = conditionOf(cluster, BACKED_UP);
  return last?.reason !== STORED_WHILE_OFF || last.observedGeneration !== cluster.metadata.generation;
}

/** A request from a clock that is ahead waits for its time. A backup before that time would not fulfil it. */
export function isRequested(cluster: Cluster, lastAt: number | undefined, now: number): boolean {
  const requestedAt = openBackupRequest(cluster, lastAt) ?? Infinity;
  return now >= Math.max(requestedAt, (lastAt ?? -Infinity) + REQUEST_GAP_MS);
}
