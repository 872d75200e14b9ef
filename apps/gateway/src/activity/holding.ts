import {
  idleAfterMsOf,
  isAsleep,
  isHibernating,
  isInService,
  isOverWakeCap,
  wasUsedInSleep,
  type Cluster,
} from '@ebbtide/sdk';

/** Why a request or a connection was not passed to a pod. */
export type Refusal =
  'off' | 'hibernating' | 'wake-cap' | 'cannot-start' | 'no-backend' | 'timed-out' | 'full' | 'gone';

/** A wake that a quota refused is tried again after a second, so a request waits for that. */
const QUOTA_HOLD_MS = 1_500;

/** Why traffic can't be served now and need not be held, if that is so. `isUse` says whether it may wake the cluster. */
export function whyRefused(
  cluster: Cluster | undefined,
  isUse: boolean,
  heldMs: number,
  now: number,
): Refusal | undefined {
  if (!cluster || !isInService(cluster)) return 'off';
  const { hibernation, reason } = cluster.status;
  if (isHibernating(cluster))
    return !isUse ? 'hibernating' : isOverWakeCap(cluster, now) ? 'wake-cap' : undefined;
  if (reason === 'quota' && heldMs > QUOTA_HOLD_MS) return 'cannot-start';
  // A cluster that sleeps without hibernating has no pod that could run.
  return !hibernation && isAsleep(cluster) && !wasUsedInSleep(cluster) ? 'no-backend' : undefined;
}

/** Whether traffic has to be recorded. For other clusters that would be a write every few seconds, for nothing. */
export function tracksTraffic(cluster: Cluster | undefined): boolean {
  return !!cluster && (cluster.status.hibernation !== undefined || idleAfterMsOf(cluster) < Infinity);
}

/** Whether the cluster is waking, or was woken so recently that its pods may still be starting. */
export function isWaking({ status }: Cluster, holdMs: number, now: number): boolean {
  return status.hibernation !== undefined || now - Date.parse(status.wakes?.[0]?.at ?? '') < holdMs;
}

/** The scaler has found that no node can be rented for the waiting pods, for example within the cluster's budget. */
export function cannotStart({ status }: Cluster): boolean {
  return !status.hibernation && status.pendingWork?.offer !== undefined;
}
