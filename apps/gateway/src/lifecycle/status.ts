import { isUnchanged, type Hosting } from '@ebbtide/hosting';
import { Clusters, type Cluster, type ClusterStatus, type Condition } from '@ebbtide/sdk';

const BOOTSTRAPPED = 'TenantBootstrapped';

export type OwnStatus = Omit<ClusterStatus, 'conditions' | 'nodeExpiry'> & { bootstrapped?: Condition };

/** The gateway's part of the status. Other services own their conditions, and node-market the expiry. */
export function ownStatus({
  status: { phase, reason, message, url, instance, conditions },
}: Cluster): OwnStatus {
  return {
    phase,
    reason,
    message,
    url,
    instance,
    bootstrapped: conditions?.find(({ type }) => type === BOOTSTRAPPED),
  };
}

export function isBootstrapped(cluster: Cluster): boolean {
  return ownStatus(cluster).bootstrapped?.observedGeneration === cluster.metadata.generation;
}

export function bootstrappedNow(cluster: Cluster): Condition {
  return {
    type: BOOTSTRAPPED,
    status: 'True',
    reason: 'Applied',
    message: "The tenant has its grants and its API server's address.",
    observedGeneration: cluster.metadata.generation,
    lastTransitionTime: ownStatus(cluster).bootstrapped?.lastTransitionTime ?? new Date().toISOString(),
  };
}

/** Writes nothing if nothing changed. */
export async function writeStatus(hosting: Hosting, cluster: Cluster, next: OwnStatus): Promise<void> {
  if (isUnchanged(ownStatus(cluster), next)) return;
  const { bootstrapped, ...rest } = next;
  const { namespace, name, uid } = cluster.metadata;
  const object = {
    metadata: { namespace, name, uid },
    status: { ...rest, conditions: bootstrapped && [bootstrapped] },
  };
  hosting.clusters.observe(await hosting.api.apply(Clusters, object, 'gateway', 'status'));
}
