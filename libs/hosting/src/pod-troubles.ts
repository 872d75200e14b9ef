import type { Deployment } from 'kubernetes-types/apps/v1';
import type { ContainerStatus, Pod } from 'kubernetes-types/core/v1';

/** Not reported as problems: the first two are part of every start, and a crash is reported as a termination. */
const ORDINARY_WAITS = ['ContainerCreating', 'PodInitializing', 'CrashLoopBackOff'];

export interface ContainerTermination {
  container: string;
  at: number;
  /** Completes a sentence that starts with the container's name. */
  how: string;
  /** The last lines of the container's log. */
  log: string;
}

function statusesOf(pod: Pod | undefined): ContainerStatus[] {
  return [...(pod?.status?.initContainerStatuses ?? []), ...(pod?.status?.containerStatuses ?? [])];
}

/** The time since which all of the pod's containers have been running, or Infinity if one is not running. */
export function allRunningSince(pod: Pod | undefined): number {
  const starts = statusesOf(pod).map(({ state }) => Date.parse(state?.running?.startedAt ?? '') || Infinity);
  return starts.length > 0 ? Math.max(...starts) : Infinity;
}

/** Why the hosting cluster is not running the pod, if known. Tenants see this text, so it names no node or image. */
export function whyPodIsNotRunning(deployment: Deployment, pod: Pod | undefined): string | undefined {
  if (deployment.spec?.replicas === 0) return 'The operator has scaled its Deployment to zero.';
  if (!pod)
    return deployment.status?.conditions?.some(
      ({ type, status }) => type === 'ReplicaFailure' && status === 'True',
    )
      ? 'The hosting cluster refuses its pod.'
      : undefined;
  if (pod.status?.conditions?.some(({ reason }) => reason === 'Unschedulable'))
    return 'The hosting cluster has no room for its pod.';
  const stuck = statusesOf(pod).find(
    ({ state }) => state?.waiting?.reason && !ORDINARY_WAITS.includes(state.waiting.reason),
  );
  return (
    stuck &&
    `The hosting cluster can't start ${stuck.name} (${stuck.state?.waiting?.reason ?? 'no reason given'}).`
  );
}

/** The last termination of each container that has terminated, oldest first. */
export function lastTerminationsOf(pod: Pod | undefined): ContainerTermination[] {
  return statusesOf(pod)
    .flatMap(({ name, state, lastState }) => {
      const end = state?.terminated ?? lastState?.terminated;
      if (!end) return [];
      const how = end.reason === 'OOMKilled' ? 'ran out of memory' : `ended with status ${end.exitCode}`;
      return { container: name, at: Date.parse(end.finishedAt ?? '') || 0, how, log: end.message ?? '' };
    })
    .sort((a, b) => a.at - b.at);
}
