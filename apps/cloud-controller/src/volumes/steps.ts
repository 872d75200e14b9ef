import type { Notice } from '@ebbtide/hosting';
import { isQuantity, toUnits } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';

/** One write. A patch holds only if the object is still as it was read. */
export type Step =
  | {
      do: 'patch-pvc';
      pvc: PersistentVolumeClaim;
      patch: PersistentVolumeClaim | { metadata: { annotations: Record<string, null> } };
      notice?: Notice;
    }
  | { do: 'patch-pv'; pv: PersistentVolume; patch: PersistentVolume }
  | { do: 'set-pvc-status'; pvc: PersistentVolumeClaim; status: PersistentVolumeClaim['status'] }
  | { do: 'set-pv-phase'; pv: PersistentVolume; phase: 'Available' | 'Bound' }
  /** Its claim must be read afresh first. With `discard`, the volume is deleted. */
  | { do: 'release'; pv: PersistentVolume; discard: boolean }
  | { do: 'provision'; pvc: PersistentVolumeClaim; pv: PersistentVolume; notice: Notice }
  /** The node of a scratch volume is gone. */
  | { do: 'replace'; pv: PersistentVolume };

export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
export const BIND_COMPLETED = 'pv.kubernetes.io/bind-completed';
export const WANTED_PROVISIONER = 'volume.kubernetes.io/storage-provisioner';

export function classOf({ metadata, spec }: PersistentVolumeClaim | PersistentVolume): string {
  return metadata?.annotations?.['volume.beta.kubernetes.io/storage-class'] ?? spec?.storageClassName ?? '';
}

export function referenceTo({
  metadata,
}: PersistentVolumeClaim): NonNullable<NonNullable<PersistentVolume['spec']>['claimRef']> {
  const { namespace, name, uid } = metadata ?? {};
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid };
}

export function volumeNameFor({ metadata }: PersistentVolumeClaim): string {
  return `pvc-${metadata?.uid ?? ''}`;
}

/** The API server takes numbers that are too large for us to read. */
export function bytesOf({ storage = '0' }: Record<string, string> = {}): number {
  return isQuantity(storage) ? toUnits(storage) : Number.MAX_VALUE;
}
