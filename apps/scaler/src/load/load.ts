import { requestsOf } from '@ebbtide/planner';
import { controllerOf, isFinished, type Pod } from '@ebbtide/pods';
import type { Amounts, ClusterStatus } from '@ebbtide/sdk';

export function loadOf(all: readonly Pod[]): ClusterStatus['load'] {
  const pods = all.filter((pod) => !isFinished(pod) && controllerOf(pod)?.kind !== 'DaemonSet');
  const running = pods.filter(({ status }) => status?.phase === 'Running').length;
  return pods.length > 0 ? { pods: pods.length, running, ...requestedBy(pods) } : undefined;
}

export function requestedBy(pods: Pod[]): Amounts {
  const sum = { cpu: 0, memory: 0 };
  for (const { spec } of pods) {
    const { cpu, memory } = spec ? requestsOf(spec) : { cpu: 0, memory: 0 };
    // A tenant can request more than a number can represent.
    sum.cpu = Math.min(Number.MAX_SAFE_INTEGER, sum.cpu + cpu);
    sum.memory = Math.min(Number.MAX_SAFE_INTEGER, sum.memory + memory);
  }
  return sum;
}
