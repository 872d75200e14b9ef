import { isScratch } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1';
import { nameOf, namespaceOf } from './objects';

/**
 * Returns a lookup of why a pod is not moved off its node, if the reason is a PersistentVolumeClaim that is bound to
 * a scratch volume. Generic ephemeral volumes don't count, since they are deleted with their pod anyway.
 */
export function scratchPins(
  pvcs: readonly PersistentVolumeClaim[] = [],
  volumes: readonly PersistentVolume[] = [],
): { whyPinned(pod: Pod): string | undefined } {
  const scratch = new Set(volumes.filter(isScratch).map(({ metadata }) => metadata?.name));
  const pinning = new Set(
    pvcs.filter(({ spec }) => spec?.volumeName && scratch.has(spec.volumeName)).map(nameOf),
  );
  return {
    whyPinned(pod) {
      const name = pod.spec?.volumes
        ?.map(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName)
        .find((each) => each && pinning.has(`${namespaceOf(pod)}/${each}`));
      return (
        name &&
        `Pod ${nameOf(pod)} uses the PersistentVolumeClaim ${name}, whose data would end with the node.`
      );
    },
  };
}
