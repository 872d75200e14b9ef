import { Clusters, type Cluster, type ClusterStatus, type Condition } from '@ebbtide/sdk';
import type { Hosting } from './hosting';

export function conditionOf(cluster: Cluster, type: string): Condition | undefined {
  return cluster.status.conditions?.find((each) => each.type === type);
}

/** The condition with its time, which stays for as long as its status does. */
export function timed(cluster: Cluster, condition: Omit<Condition, 'lastTransitionTime'>): Condition {
  const present = conditionOf(cluster, condition.type);
  const unchanged = present?.status === condition.status;
  return {
    ...condition,
    lastTransitionTime: unchanged ? present.lastTransitionTime : new Date().toISOString(),
  };
}

/**
 * Writes one manager's whole part of a Cluster's status: what it wrote before and leaves out now is removed.
 * With `ifUnchanged`, it is a conflict if anyone wrote to the Cluster since it was read.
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
