import { DURABLE, formatBytes, isQuantity, MEBIBYTE, toUnits } from '@ebbtide/sdk';
import type { PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';

const FS_TYPE_PARAMETERS = ['csi.storage.k8s.io/fstype', 'fsType', 'fstype'];

/** The size that a PVC requests, rounded up, or why no durable volume can have that size. */
export function requestedSizeOf({ spec }: PersistentVolumeClaim): { bytes: number } | { refusal: string } {
  const requested = spec?.resources?.requests?.['storage'] ?? '0';
  const bytes = isQuantity(requested) ? toUnits(requested) : Infinity;
  if (bytes > 0 && bytes <= DURABLE.maxBytes)
    return { bytes: Math.max(DURABLE.minBytes, Math.ceil(bytes / MEBIBYTE) * MEBIBYTE) };
  return {
    refusal: `The PersistentVolumeClaim requests ${requested.slice(0, 64)}, and a durable volume's size must be more than 0 and at most ${formatBytes(DURABLE.maxBytes)}.`,
  };
}

/** Why a PVC can't get a durable volume, apart from its size. */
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

/** Formats a size as the API server would. */
export function quantityOf(bytes: number): string {
  return `${bytes / MEBIBYTE}Mi`;
}
