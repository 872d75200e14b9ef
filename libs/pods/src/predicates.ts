import type { ContainerStatus, Pod } from './trimmed-pod';

export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

/** A terminating pod still needs its kubelet, until the kubelet sets its grace period to zero. */
export function isFinished({ metadata, status }: Pod): boolean {
  return (
    (status?.phase === 'Succeeded' || status?.phase === 'Failed') && !metadata?.deletionGracePeriodSeconds
  );
}

/** A kubelet creates its own mirror pods, so a bidder controls all their fields. */
export function isMirrorPod({ metadata }: Pod): boolean {
  return metadata?.annotations?.[MIRROR_ANNOTATION] !== undefined;
}

export function containerStatusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}
