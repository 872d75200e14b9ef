import { hasPersistentVolumeClaim, isFinished, maxSurgeOf, maxUnavailableOf, nameOf } from '@ebbtide/pods';
import { ANNOTATIONS, isDeleting } from '@ebbtide/sdk';
import type { Deployment } from 'kubernetes-types/apps/v1';
import type { Pod } from 'kubernetes-types/core/v1';

/**
 * `supersede` takes a pod out of its ReplicaSet, so that a replacement starts while the pod still serves. `reinstate`
 * undoes that.
 */
export type Move =
  | { do: 'evict'; ifBudgetRefuses?: 'supersede' | 'reinstate' }
  | { do: 'supersede' | 'reinstate' }
  | { do: 'wait'; reason: string };

export interface DeploymentPods {
  deployment: Deployment;
  /** All of its pods, including unscheduled and superseded ones. */
  all: readonly Pod[];
  /** Its pods that are to leave the node being drained. */
  leaving: readonly Pod[];
  /** The other nodes that are Ready and not cordoned. */
  elsewhere: ReadonlySet<string | undefined>;
}

/** Decides the next move for each leaving pod, so that the Deployment keeps serving and stays within its `maxSurge`. */
export function nextMoves({ deployment, all, leaving, elsewhere }: DeploymentPods): Map<Pod, Move> {
  const replicas = deployment.spec?.replicas ?? 1;
  const maxSurge = maxSurgeOf(deployment);
  const live = all.filter((pod) => !isDeleting(pod) && !isFinished(pod));
  const owned = live.filter((pod) => !isSuperseded(pod));
  const servesElsewhere = owned.some((pod) => isServing(pod) && elsewhere.has(pod.spec?.nodeName));
  const isComplete = owned.length >= replicas && owned.every(isServing);
  // With no other schedulable node, this one may have to be released before another can be rented, so its pods are
  // evicted at once. That does not apply if a replacement has already been started.
  const goesFirst = elsewhere.size === 0 && live.length === owned.length;
  // Pods that the ReplicaSet has not created yet already count against the surge.
  let surgeLeft = replicas + maxSurge - Math.max(replicas, owned.length) - (live.length - owned.length);
  let unavailableLeft = live.filter(isServing).length - replicas + maxUnavailableOf(deployment);

  const moveSuperseded = (pod: Pod): Move => {
    // A rollout that started after the pod was superseded may have used up the surge.
    const isExcess = surgeLeft < 0;
    if (isExcess) surgeLeft++;
    if (servesElsewhere) return { do: 'evict', ifBudgetRefuses: isExcess ? 'reinstate' : undefined };
    return isExcess ? { do: 'reinstate' } : { do: 'wait', reason: awaitsSuccessor(pod) };
  };
  const moveOwned = (pod: Pod): Move => {
    // Evicting a pod that is not Ready loses no traffic. A pod with a PersistentVolumeClaim must release the volume
    // before its replacement can start.
    if (!isServing(pod) || hasPersistentVolumeClaim(pod) || goesFirst) return { do: 'evict' };
    if (!servesElsewhere) {
      if (maxSurge === 0 && unavailableLeft-- > 0) return { do: 'evict' };
      if (surgeLeft-- > 0) return { do: 'supersede' };
      return { do: 'wait', reason: `Pod ${nameOf(pod)} waits for a Ready replica on another node.` };
    }
    const ahead = all.find((other) => isSuperseded(other) && other.spec?.nodeName === pod.spec?.nodeName);
    if (ahead && !isFinished(ahead))
      return { do: 'wait', reason: `Pod ${nameOf(pod)} moves after pod ${nameOf(ahead)}.` };
    // While a replica is missing, the disruption budget may recover without an extra pod.
    return { do: 'evict', ifBudgetRefuses: isComplete && surgeLeft-- > 0 ? 'supersede' : undefined };
  };
  return new Map(leaving.map((pod) => [pod, isSuperseded(pod) ? moveSuperseded(pod) : moveOwned(pod)]));
}

export function awaitsSuccessor(pod: Pod): string {
  return `Pod ${nameOf(pod)} has no Ready replacement yet.`;
}

/** The `pod-template-hash` that a superseded pod had. */
export function storedHash({ metadata }: Pod): string | undefined {
  const hash = metadata?.annotations?.[ANNOTATIONS.superseded];
  // The tenant can edit this annotation, and it goes into a label selector, so it is validated.
  return hash !== undefined && /^[a-z0-9]{1,63}$/.test(hash) ? hash : undefined;
}

function isSuperseded(pod: Pod): boolean {
  return storedHash(pod) !== undefined;
}

function isServing(pod: Pod): boolean {
  const ready = pod.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  return ready === true && !isDeleting(pod);
}
