import type { EventContent } from '@ebbtide/hosting';
import { isQuantity, toUnits, type InstanceSnapshot } from '@ebbtide/sdk';
import type { ObjectReference, PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import type { Patch } from '../writes';

export interface Storage {
  pvcs: PersistentVolumeClaim[];
  pvs: PersistentVolume[];
  classes: StorageClass[];
  /** Undefined means unknown. */
  snapshot: InstanceSnapshot | undefined;
  hasNode(name: string): boolean;
}

/** One write to a tenant's cluster. A patch fails if the object has changed since it was read. */
export type Write =
  | { do: 'patch-pvc'; pvc: PersistentVolumeClaim; patch: Patch; notice?: EventContent }
  | { do: 'patch-pv'; pv: PersistentVolume; patch: Patch }
  | { do: 'create-pv'; pv: PersistentVolume; pvc: PersistentVolumeClaim; notice: EventContent }
  | { do: 'delete-pv'; pv: PersistentVolume };

export type Step =
  | Write
  /** Marks the PV as Released, if a fresh read of its PVC agrees. With `discard`, the PV is then deleted. */
  | { do: 'release'; pv: PersistentVolume; discard: boolean }
  /** The node of a scratch volume is gone. */
  | { do: 'replace'; pv: PersistentVolume };

export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
export const BIND_COMPLETED = 'pv.kubernetes.io/bind-completed';
export const WANTED_PROVISIONER = 'volume.kubernetes.io/storage-provisioner';

export function classOf({ metadata, spec }: PersistentVolumeClaim | PersistentVolume): string {
  return metadata?.annotations?.['volume.beta.kubernetes.io/storage-class'] ?? spec?.storageClassName ?? '';
}

export function referenceTo({ metadata }: PersistentVolumeClaim): ObjectReference {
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

/** Sets an annotation of the PVC, or removes it if `value` is undefined. Undefined if there is nothing to change. */
export function annotate(
  pvc: PersistentVolumeClaim,
  key: string,
  value: string | undefined,
  notice?: EventContent,
): Write | undefined {
  if (pvc.metadata?.annotations?.[key] === value) return undefined;
  return { do: 'patch-pvc', pvc, patch: { metadata: { annotations: { [key]: value ?? null } } }, notice };
}

/** Stores a message in an annotation of the PVC, and records a Warning Event whenever the message changes. */
export function recordProblem(
  pvc: PersistentVolumeClaim,
  key: string,
  reason: string,
  message?: string,
): Write | undefined {
  return annotate(pvc, key, message, message ? { type: 'Warning', reason, message } : undefined);
}
