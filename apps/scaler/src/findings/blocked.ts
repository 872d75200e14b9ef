import type { ClusterState } from '@ebbtide/planner';
import { controllerOf, isFinished, nameOf, type Workload } from '@ebbtide/pods';
import { ANNOTATIONS, formatAge, isDeleting, type Explanation } from '@ebbtide/sdk';
import { ATTEMPT_MS, type TemporaryDemand } from '../not-demand/attempts';
import { lacksPods, messageIf, type StuckObject } from '../not-demand/stuck-objects';
import type { Warnings } from './warnings';

type Blocked = NonNullable<Explanation['blocked']>;

/** Lists the namespaces whose deletion is stuck, and the workloads that can't create their pods. */
export function blockedOf(
  state: Pick<ClusterState, 'pods' | 'workloads'>,
  stuckObjects: readonly StuckObject[],
  { served }: Pick<TemporaryDemand, 'served'>,
  warnings: Warnings,
): Blocked {
  const duration = formatAge(ATTEMPT_MS);
  const isServed = new Set(served);
  const waiting = stuckObjects.map((stuck) => ({
    object: stuck.object,
    reason: stuck.reason,
    next: isServed.has(stuck)
      ? `The pods annotated ${ANNOTATIONS.notDemand} get a node for up to ${duration}, so that they can handle it.`
      : stuck.needsNode
        ? `The pods annotated ${ANNOTATIONS.notDemand} had a node for ${duration}, and get no other for it until one of them is changed or restarted. ${stuck.remedy}`
        : stuck.remedy,
  }));
  const named = new Set(waiting.map(({ object }) => object));
  const refused = shortOfPods(state).flatMap((workload) => {
    const object = `${workload.kind ?? 'Workload'} ${nameOf(workload)}`;
    const why = failureOf(workload) ?? warnings.about(workload, ['FailedCreate'])?.message;
    if (named.has(object) || (why === undefined && !lacksPods(workload))) return [];
    const silent = 'Its controller has created no pod. `kubectl describe` shows its Events.';
    return { object, reason: why === undefined ? silent : `It can't create its pods. ${why}` };
  });
  return [...waiting, ...refused];
}

/** The workloads that report a failure to create pods, and those whose failure only an Event would show. */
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
