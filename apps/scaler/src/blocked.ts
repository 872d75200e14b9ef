import type { ClusterState } from '@ebbtide/planner';
import { controllerOf, isFinished, nameOf, type Workload } from '@ebbtide/pods';
import { formatAge, isDeleting, type Explanation } from '@ebbtide/sdk';
import { HELPER_PATIENCE_MS, type HelperDemand } from './helper-attempts';
import { lacksPods, messageIf, type Waiter } from './waiters';
import type { Warnings } from './warnings';

type Blocked = NonNullable<Explanation['blocked']>;

/** The namespaces whose deletion is held up, and the workloads that can't make their pods. */
export function blockedOf(
  state: Pick<ClusterState, 'pods' | 'workloads'>,
  waiters: readonly Waiter[],
  { served }: Pick<HelperDemand, 'served'>,
  warnings: Warnings,
): Blocked {
  const patience = formatAge(HELPER_PATIENCE_MS);
  const isServed = new Set(served);
  const waiting = waiters.map((waiter) => ({
    object: waiter.object,
    reason: waiter.reason,
    next: isServed.has(waiter)
      ? `The helpers get a node for it, for up to ${patience}.`
      : waiter.onHelper
        ? `The helpers had a node for ${patience}, and get no other for it until one is changed or restarted. ${waiter.remedy}`
        : waiter.remedy,
  }));
  const named = new Set(waiting.map(({ object }) => object));
  const refused = shortOfPods(state).flatMap((workload) => {
    const object = `${workload.kind ?? 'Workload'} ${nameOf(workload)}`;
    const why = failureOf(workload) ?? warnings.about(workload, ['FailedCreate'])?.message;
    if (named.has(object) || (why === undefined && !lacksPods(workload))) return [];
    const silent = 'Its controller has made no pod. `kubectl describe` shows its Events.';
    return { object, reason: why === undefined ? silent : `It can't make its pods. ${why}` };
  });
  return [...waiting, ...refused];
}

/** Those that say that they are refused, and those whose refusal only an Event would tell. */
export function shortOfPods({ pods, workloads = [] }: Pick<ClusterState, 'pods' | 'workloads'>): Workload[] {
  const owners = new Set(pods.filter((pod) => !isFinished(pod)).map((pod) => controllerOf(pod)?.uid));
  return workloads.filter((workload) => {
    if (isDeleting(workload)) return false;
    if (workload.kind === 'StatefulSet' && owners.has(workload.metadata?.uid))
      return (workload.status?.replicas ?? 0) < (workload.spec?.replicas ?? 1);
    return failureOf(workload) !== undefined || (lacksPods(workload) && !owners.has(workload.metadata?.uid));
  });
}

function failureOf(workload: Workload): string | undefined {
  if (workload.kind === 'ReplicaSet') return messageIf(workload, 'ReplicaFailure');
  if (workload.kind !== 'Deployment') return undefined;
  return workload.status?.conditions?.find(({ reason }) => reason === 'ReplicaSetCreateError')?.message;
}
