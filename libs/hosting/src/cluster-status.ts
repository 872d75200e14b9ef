import type { Clock } from '@ebbtide/clock';
import { Clusters, type Cluster, type ClusterStatus, type Condition } from '@ebbtide/sdk';
import type { Hosting } from './hosting';

export function conditionOf(cluster: Cluster, type: string): Condition | undefined {
  return cluster.status.conditions?.find((each) => each.type === type);
}

/** Adds `lastTransitionTime` to a condition, keeping the stored time if the condition's status has not changed. */
export function withTransitionTime(
  cluster: Cluster,
  condition: Omit<Condition, 'lastTransitionTime'>,
  clock: Clock,
): Condition {
  const present = conditionOf(cluster, condition.type);
  const unchanged = present?.status === condition.status;
  return { ...condition, lastTransitionTime: unchanged ? present.lastTransitionTime : clock.timestamp() };
}

/**
 * Applies all of one field manager's part of a Cluster's status: a field that it set before and now omits is removed.
 * With `ifUnchanged`, it fails with a conflict if the Cluster has changed since it was read.
 */
export async function applyStatus(
  hosting: Hosting,
  cluster: Cluster,
  manager: string,
  status: Partial<ClusterStatus>,
  { ifUnchanged = false } = {},
): Promise<Cluster> {
  const { namespace, name, uid, resourceVersion } = cluster.metadata;
  const metadata = { namespace, name, uid, ...(ifUnchanged && { resourceVersion }) };
  return hosting.clusters.observe(await hosting.api.apply(Clusters, { metadata, status }, manager, 'status'));
}
