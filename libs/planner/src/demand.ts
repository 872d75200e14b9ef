import type { Pod } from 'kubernetes-types/core/v1';

/** A pod that is being deleted needs its kubelet until the last step, which takes its grace period away. */
export function isFinished({ metadata, status }: Pod): boolean {
  return (
    (status?.phase === 'Succeeded' || status?.phase === 'Failed') && !metadata?.deletionGracePeriodSeconds
  );
}

/** Whether a pod needs a node. A DaemonSet's pod or a mirror pod is only there because the node is. */
export function isDemand(pod: Pod): boolean {
  const { ownerReferences = [], annotations = {} } = pod.metadata ?? {};
  const ofDaemonSet = ownerReferences.some(({ kind, controller }) => controller && kind === 'DaemonSet');
  return !isFinished(pod) && !ofDaemonSet && !('kubernetes.io/config.mirror' in annotations);
}

/** Whether the scheduler is looking for a node for this pod. */
export function isWaiting(pod: Pod): boolean {
  return (
    isDemand(pod) &&
    !pod.spec?.nodeName &&
    !pod.spec?.schedulingGates?.length &&
    !pod.metadata?.deletionTimestamp
  );
}
