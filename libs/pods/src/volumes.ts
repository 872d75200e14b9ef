import { DEFAULT_CLASS, isScratch } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import { createdAt, nameOf, namespaceOf } from './objects';
import type { Pod } from './trimmed-pod';

/** The PersistentVolumeClaims that a pod names. Those of its generic ephemeral volumes are not among them. */
export function claimNamesOf({ spec }: Pod): string[] {
  return spec?.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []) ?? [];
}

/** Of several default StorageClasses, the API server takes the newest. */
export function defaultClassOf(classes: readonly StorageClass[] = []): StorageClass | undefined {
  return classes
    .filter(({ metadata }) => metadata?.annotations?.[DEFAULT_CLASS] === 'true')
    .sort((a, b) => createdAt(b) - createdAt(a) || 0)[0];
}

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
      const name = claimNamesOf(pod).find((each) => pinning.has(`${namespaceOf(pod)}/${each}`));
      return (
        name &&
        `Pod ${nameOf(pod)} uses the PersistentVolumeClaim ${name}, whose data would be lost with the node.`
      );
    },
  };
}
