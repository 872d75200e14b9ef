import type { Pod } from 'kubernetes-types/core/v1';

export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

/** A pod that is being deleted needs its kubelet until the last step, which takes its grace period away. */
export function isFinished({ metadata, status }: Pod): boolean {
  return (
    (status?.phase === 'Succeeded' || status?.phase === 'Failed') && !metadata?.deletionGracePeriodSeconds
  );
}

/** A node writes its own mirror pods, so a bidder may have chosen all that one says. */
export function isMirrorPod({ metadata }: Pod): boolean {
  return metadata?.annotations?.[MIRROR_ANNOTATION] !== undefined;
}
