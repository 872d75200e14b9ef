import { ANNOTATIONS } from '@ebbtide/sdk';
import type { Deployment } from 'kubernetes-types/apps/v1';
import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1';
import { controllerOf, nameOf, namespaceOf } from './objects';
import type { Roles } from './roles';
import { selects } from './selectors';
import { maxSurgeOf } from './strategy';
import type { Pod } from './trimmed-pod';

const DO_NOT_DISRUPT: Record<string, string> = {
  [ANNOTATIONS.doNotDisrupt]: 'true',
  'karpenter.sh/do-not-disrupt': 'true',
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
};

/** Why a pod may not be evicted before its node's drain deadline. Undefined if it may. */
export function whyPinned(pod: Pod): string | undefined {
  const annotations = pod.metadata?.annotations ?? {};
  const mark = Object.keys(DO_NOT_DISRUPT).find((key) => annotations[key] === DO_NOT_DISRUPT[key]);
  if (mark) return `Pod ${nameOf(pod)} is annotated ${mark}.`;
  const controller = controllerOf(pod);
  if (!controller && !annotations[ANNOTATIONS.superseded])
    return `No controller would recreate pod ${nameOf(pod)} if it were evicted.`;
  if (controller?.kind === 'Job' || (pod.spec?.restartPolicy ?? 'Always') !== 'Always')
    return `Pod ${nameOf(pod)} runs to completion, as a Job's does, and would lose its work.`;
  return undefined;
}

/** Why the Eviction API would refuse a pod now, if it would. */
export function whyBudgeted(
  pod: Pod,
  budgets: readonly PodDisruptionBudget[],
  hasSuccessor = false,
): string | undefined {
  const [first, second] = budgets.filter((budget) => covers(budget, pod));
  if (second)
    return `Pod ${nameOf(pod)} is covered by two disruption budgets, ${first?.metadata?.name ?? ''} and ${second.metadata?.name ?? ''}, so it can't be evicted.`;
  // A replacement pod becomes Ready before this one is evicted, which adds one to the available pods.
  const { minAvailable } = first?.spec ?? {};
  const healthy = first?.status?.currentHealthy ?? 0;
  if (hasSuccessor && typeof minAvailable === 'number' && healthy >= minAvailable) return undefined;
  if (first && !first.status?.disruptionsAllowed)
    return `The disruption budget ${first.metadata?.name ?? ''} allows no eviction of pod ${nameOf(pod)}.`;
  return undefined;
}

/** Why the Eviction API would refuse one of these pods, if no replacement became Ready in the meantime. */
export function whyNotAtOnce(
  pods: readonly Pod[],
  budgets: readonly PodDisruptionBudget[],
): string | undefined {
  for (const budget of budgets) {
    const covered = pods.filter((pod) => covers(budget, pod)).length;
    const allowed = budget.status?.disruptionsAllowed ?? 0;
    if (covered > allowed)
      return `The disruption budget ${budget.metadata?.name ?? ''} allows only ${allowed} of its ${covered} pods on this node to be evicted at once.`;
  }
  return pods
    .values()
    .map((pod) => whyBudgeted(pod, budgets))
    .find(Boolean);
}

function covers(budget: PodDisruptionBudget, pod: Pod): boolean {
  return namespaceOf(budget) === namespaceOf(pod) && selects(budget.spec?.selector, pod.metadata?.labels);
}

/** A drain evicts a pod with a PVC before it starts the replacement, since both would write to one volume. */
export function hasPersistentVolumeClaim({ spec }: Pod): boolean {
  return spec?.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim) ?? false;
}

/** The Deployment of which this is the only replica. A pod with a volume is excluded, since moving it always causes downtime. */
function loneOwnerOf(pod: Pod, roles: Roles): Deployment | undefined {
  const owner = roles.ownersOf(pod).at(-1);
  const isLone = owner?.kind === 'Deployment' && (owner.spec?.replicas ?? 1) === 1;
  return isLone && !hasPersistentVolumeClaim(pod) ? owner : undefined;
}

/** Whether the pod is its Deployment's only replica, and so is evicted only once a replacement is Ready. */
export function getsSuccessor(pod: Pod, roles: Roles): boolean {
  const owner = loneOwnerOf(pod, roles);
  return owner !== undefined && maxSurgeOf(owner) > 0;
}

/** Why moving a pod would leave its Deployment with none for a while, if it would. */
export function whyMoveInterrupts(pod: Pod, roles: Roles): string | undefined {
  const owner = loneOwnerOf(pod, roles);
  if (!owner || maxSurgeOf(owner) > 0) return undefined;
  return `Pod ${nameOf(pod)} is the only replica of a Deployment whose strategy allows no surge, so moving it would cause downtime.`;
}
