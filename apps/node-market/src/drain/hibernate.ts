import type { Clock } from '@ebbtide/clock';
import { Pods, type Disruption, type KubeClient } from '@ebbtide/controller-kit';
import { controllerOf, isFinished, nameOf, whyPinned } from '@ebbtide/pods';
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
}

/** Why the pods of a node must not be stopped, if one of them would lose its work or its data. */
export function whyNotStopped(
  work: readonly Pod[],
  scratch: { whyPinned(pod: Pod): string | undefined },
): string | undefined {
  return work
    .values()
    .filter((pod) => !isDeleting(pod))
    .map((pod) => whyPinned(pod) ?? scratch.whyPinned(pod))
    .find(Boolean);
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
  const mayWait = last.some((pod) => !isDeleting(pod)) && clock.now() < Date.parse(request.since) + VOLUMES_WAIT_MS;
  const awaited = mayWait ? await runningWithoutVolume(api, request, clock.now()) : undefined;
  if (awaited) return `The pods with volumes wait for pod ${nameOf(awaited)} to stop.`;
  return (await stopPods(api, last, request.disruption, clock)) || isStopping ? 'Its pods are stopping.' : undefined;
}

async function runningWithoutVolume(api: KubeClient, request: HibernationDrain, now: number): Promise<Pod | undefined> {
  const { items } = await api.list(Pods, { fieldSelector: 'status.phase=Running' });
  const nodes = request.hibernatingNodes();
  return items.find(
    (pod) =>
      nodes.has(pod.spec?.nodeName) &&
      !usesVolume(pod) &&
      !isFinished(pod) &&
      controllerOf(pod)?.kind !== 'DaemonSet' &&
      !(Date.parse(pod.metadata?.deletionTimestamp ?? '') <= now),
  );
}
