import type { EventContent } from '@ebbtide/hosting';
import { isQuantity, toUnits, type InstanceSnapshot } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';

export interface Storage {
  pvcs: PersistentVolumeClaim[];
  pvs: PersistentVolume[];
  classes: StorageClass[];
  /** Undefined means unknown. */
  snapshot: InstanceSnapshot | undefined;
  hasNode(name: string): boolean;
}

/** One write. A patch fails if the object has changed since it was read. */
export type Step =
  | {
      do: 'patch-pvc';
      pvc: PersistentVolumeClaim;
      patch: PersistentVolumeClaim | { metadata: { annotations: Record<string, null> } };
      notice?: EventContent;
    }
  | { do: 'patch-pv'; pv: PersistentVolume; patch: PersistentVolume }
  | { do: 'set-pvc-status'; pvc: PersistentVolumeClaim; status: PersistentVolumeClaim['status'] }
  | { do: 'set-pv-phase'; pv: PersistentVolume; phase: 'Available' | 'Bound' }
  /** Marks the PV as Released, if a fresh read of its PVC agrees. With `discard`, the PV is then deleted. */
  | { do: 'release'; pv: PersistentVolume; discard: boolean }
  | { do: 'provision'; pvc: PersistentVolumeClaim; pv: PersistentVolume; notice: EventContent }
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

/** The API server accepts quantities that are too large for us to parse. */
export function bytesOf({ storage = '0' }: Record<string, string> = {}): number {
  return isQuantity(storage) ? toUnits(storage) : Number.MAX_VALUE;
}
