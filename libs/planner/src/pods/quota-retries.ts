import { findCondition, nameOf, namespaceOf, type Workload } from '@ebbtide/pods';
import { isQuantity, toMillis } from '@ebbtide/sdk';
import type { ResourceQuota } from 'kubernetes-types/core/v1';
import type { ClusterState } from '../state';

const REFUSAL = /exceeded quota: (\S+), requested: (\S+), used:/;

/** The ReplicaSets whose pod a ResourceQuota rejected but would now admit. Their controller retries only after a back-off. */
export function awaitingQuotaRetry({ workloads = [], quotas = [] }: ClusterState): Workload[] {
  const byName = new Map(quotas.map((quota) => [nameOf(quota), quota]));
  return workloads.filter((workload) => {
    if (workload.kind !== 'ReplicaSet' || workload.metadata?.deletionTimestamp) return false;
    const failure = findCondition(workload, 'ReplicaFailure');
    const [, name, requested] = REFUSAL.exec(failure?.message ?? '') ?? [];
    return !!name && !!requested && hasRoom(byName.get(`${namespaceOf(workload)}/${name}`), requested);
  });
}

/** `requested` reads as `pods=1,requests.cpu=100m`. */
function hasRoom(quota: ResourceQuota | undefined, requested: string): boolean {
  return requested.split(',').every((entry) => {
    const [resource = '', amount = ''] = entry.split('=');
    const [hard, used = '0'] = [quota?.spec?.hard?.[resource], quota?.status?.used?.[resource]];
    if (hard === undefined) return true;
    return [hard, used, amount].every(isQuantity) && toMillis(used) + toMillis(amount) <= toMillis(hard);
  });
}
