import type { Clock } from '@ebbtide/clock';
import { Pods, type Disruption, type KubeClient } from '@ebbtide/controller-kit';
import { controllerOf, isFinished, isMirrorPod, nameOf, whyPinned } from '@ebbtide/pods';
import { isDeleting } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';
import { stopPods } from './daemonsets';
import { usesVolume } from './unmounting';

/** The longest that pods with volumes wait for the others, whatever grace periods those have. */
export const VOLUMES_WAIT_MS = 300_000;

export interface HibernationDrain {
  since: string;
  disruption: Disruption;
  /** The nodes that hibernate together with this one, and this one. */
  hibernatingNodes(): ReadonlySet<string | undefined>;
  /** False for a pod that is past its grace period, or that a drain leaves running. */
  willStop(pod: Pod): boolean;
}

/** Why the pods of a node must not be stopped, if one of them would lose its work or its data. */
export function whyNotStopped(
  pods: readonly Pod[],
  work: readonly Pod[],
  scratch: { whyPinned(pod: Pod): string | undefined },
): string | undefined {
  const isActive = (pod: Pod): boolean => !isDeleting(pod) && !isFinished(pod);
  // A scratch volume also protects a pod that is not demand.
  return [
    ...work.filter(isActive).map(whyPinned),
    ...pods.filter(isActive).map((pod) => scratch.whyPinned(pod)),
  ].find(Boolean);
}

/**
 * Deletes a node's pods with their grace periods, ignoring disruption budgets. A pod with a volume, such as a database,
 * stops only after the cluster's other pods, which may still need it. Resolves to why the drain waits, if it does.
 */
export async function stopForHibernation(
  api: KubeClient,
  pods: readonly Pod[],
  request: HibernationDrain,
  clock: Clock,
): Promise<string | undefined> {
  const { first = [], last = [] } = Object.groupBy(pods, (pod) => (usesVolume(pod) ? 'last' : 'first'));
  const isStopping = await stopPods(api, first, request.disruption, clock);
  const waitsUntil = Date.parse(request.since) + VOLUMES_WAIT_MS;
  if (last.some((pod) => !isDeleting(pod)) && clock.now() < waitsUntil) {
    if (isStopping) return 'The pods with volumes wait for its other pods to stop.';
    const awaited = await runningWithoutVolume(api, request);
    if (awaited) return `The pods with volumes wait for pod ${nameOf(awaited)} to stop.`;
  }
  const isLastStopping = await stopPods(api, last, request.disruption, clock);
  return isStopping || isLastStopping ? 'Its pods are stopping.' : undefined;
}

async function runningWithoutVolume(api: KubeClient, request: HibernationDrain): Promise<Pod | undefined> {
  const { items } = await api.list(Pods, { fieldSelector: 'status.phase=Running' });
  const nodes = request.hibernatingNodes();
  return items.find(
    (pod) =>
      nodes.has(pod.spec?.nodeName) &&
      !usesVolume(pod) &&
      controllerOf(pod)?.kind !== 'DaemonSet' &&
      !isMirrorPod(pod) &&
      request.willStop(pod),
  );
}
