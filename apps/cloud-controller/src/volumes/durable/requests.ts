import { DURABLE, formatBytes, isQuantity, MEBIBYTE, toUnits } from '@ebbtide/sdk';
import type { PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';

const FS_TYPE_PARAMETERS = ['csi.storage.k8s.io/fstype', 'fsType', 'fstype'];

/** The size of the volume that a claim asks for, or why none can have it. */
export function requestedSizeOf({ spec }: PersistentVolumeClaim): { bytes: number } | { refusal: string } {
  const requested = spec?.resources?.requests?.['storage'] ?? '0';
  const bytes = isQuantity(requested) ? toUnits(requested) : Infinity;
  if (bytes > 0 && bytes <= DURABLE.maxBytes)
    return { bytes: Math.max(DURABLE.minBytes, Math.ceil(bytes / MEBIBYTE) * MEBIBYTE) };
  return {
    refusal: `It asks for ${requested.slice(0, 64)}, and a durable volume's size must be more than 0 and at most ${formatBytes(DURABLE.maxBytes)}.`,
  };
}

/** Why no durable volume is made for a claim, whatever its size. */
export function whyUnsupported(
  { spec }: PersistentVolumeClaim,
  { parameters = {} }: StorageClass,
): string | undefined {
  if (spec?.volumeMode === 'Block')
    return 'A durable volume holds an ext4 file system, so volumeMode Block is not supported.';
  if (spec?.dataSource ?? spec?.dataSourceRef)
    return 'A durable volume starts empty, so a dataSource is not supported. `ebb cluster restore-volume` fills one from a stored backup.';
  if (spec?.selector)
    return 'A PersistentVolumeClaim with a selector gets no new volume, and no PersistentVolume matches it.';
  const unknown = Object.entries(parameters).find(
    ([key, value]) => !FS_TYPE_PARAMETERS.includes(key) || value !== 'ext4',
  );
  return (
    unknown &&
    `Its StorageClass has the parameter ${unknown[0].slice(0, 64)}, and the only one that is supported is an fstype of ext4.`
  );
}

/** As the API server would write it. */
export function quantityOf(bytes: number): string {
  return `${bytes / MEBIBYTE}Mi`;
}
