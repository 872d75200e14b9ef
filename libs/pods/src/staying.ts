import { nameOf, namespaceOf } from './objects';
import { whyPinned } from './disruption';
import { containerStatusesOf } from './predicates';
import type { Pod } from './trimmed-pod';
import { claimNamesOf } from './volumes';

/** Whether none of a pod's containers has ever run. */
export function isUnstarted(pod: Pod): boolean {
  const hasRun = containerStatusesOf(pod).some(
    ({ state, lastState }) => state?.running ?? state?.terminated ?? lastState?.terminated,
  );
  return pod.status?.phase === 'Pending' && !hasRun;
}

/**
 * The pods that stay on a node while a drain moves the others, and why. On a faulty node, a pod that has never started
 * has no work to lose, so it may move.
 */
export function stayingPods(
  pods: readonly Pod[],
  volumes: { whyPinned(pod: Pod): string | undefined },
  hasFault: boolean,
): Map<Pod, string> {
  const live = pods.filter(({ metadata }) => !metadata?.deletionTimestamp);
  const staying = new Map<Pod, string>();
  for (const pod of live) {
    const reason = (hasFault && isUnstarted(pod) ? undefined : whyPinned(pod)) ?? volumes.whyPinned(pod);
    if (reason) staying.set(pod, reason);
  }
  // A pod could not start on another node while its volume is attached here. The loop also visits those that it adds.
  for (const holder of staying.keys()) {
    const held = pvcsOf(holder);
    for (const pod of held.length > 0 ? live : [])
      if (!staying.has(pod) && pvcsOf(pod).some((pvc) => held.includes(pvc)))
        staying.set(pod, `Pod ${nameOf(pod)} shares a volume with pod ${nameOf(holder)}, which stays.`);
  }
  return staying;
}

function pvcsOf(pod: Pod): string[] {
  return claimNamesOf(pod).map((name) => `${namespaceOf(pod)}/${name}`);
}
