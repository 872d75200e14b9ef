import { conditionOf } from '@ebbtide/hosting';
import { isAsleep, isDeleting, parseDuration, type Cluster } from '@ebbtide/sdk';

export const BACKED_UP = 'BackedUp';
/** The condition's reason if the cluster was off during the backup. Its data can't change until its spec does. */
export const STORED_WHILE_OFF = 'StoredWhileOff';

/** How often the cluster is backed up, if at all. */
export function intervalOf(cluster: Cluster, defaultMs: number | undefined): number | undefined {
  const { backups, restoring } = cluster.spec;
  if (restoring || isDeleting(cluster)) return undefined;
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
