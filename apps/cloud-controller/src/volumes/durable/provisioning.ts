import {
  ANNOTATIONS,
  attachedElsewhereLabel,
  DURABLE,
  durableHandleOf,
  GROUP,
  isDeleting,
  PROVISIONED_BY,
  type Volume,
  type VolumeSpec,
} from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import {
  bytesOf,
  classOf,
  recordProblem,
  referenceTo,
  volumeNameFor,
  WANTED_PROVISIONER,
  type Write,
} from '../steps';
import { quantityOf, requestedSizeOf, whyUnsupported } from './requests';
import type { DurableStorage } from './storage';

/** Keeps a PersistentVolume until its reclaim policy has been carried out. */
export const RECLAIM_FINALIZER = `${GROUP}/reclaim`;
/** An annotation on a PVC, with the last problem of its volume for which an Event was recorded. */
const PROBLEM = `${GROUP}/volume-problem`;
const RESIZE_PENDING = {
  type: 'FileSystemResizePending',
  status: 'True',
  message:
    'The volume has its new size. Its file system grows while a pod uses it, or else when a pod next mounts it.',
};

/** One write. A patch fails if the object has changed since it was read. */
export type ProvisioningStep =
  | { do: 'create-volume'; spec: Pick<VolumeSpec, 'handle' | 'size' | 'claim'> }
  | { do: 'patch-volume'; volume: Volume; spec: Partial<VolumeSpec> }
  | { do: 'erase-volume'; volume: Volume }
  | Write;

/** The next write for each durable PVC, PersistentVolume and Volume. */
export function provisioningSteps(storage: DurableStorage): ProvisioningStep[] {
  const wanted = new Set(storage.pvcs.map(volumeNameFor));
  // Either the PVC was deleted before it had a PV, or the volume was retained but never written to.
  const isAbandoned = ({ spec, status }: Volume): boolean =>
    !status.created &&
    !spec.attachment &&
    !wanted.has(spec.handle) &&
    storage.persistentVolumesOf(spec.handle).length === 0;
  return [
    ...storage.pvcs.map((pvc) => stepOfPvc(pvc, storage)),
    ...storage.persistentVolumes.map((pv) => stepOfPv(pv, storage)),
    ...storage.volumes
      .filter((volume) => isAbandoned(volume) && !isDeleting(volume))
      .map((volume) => ({ do: 'erase-volume', volume }) as const),
  ].filter((step) => step !== undefined);
}

function stepOfPvc(pvc: PersistentVolumeClaim, storage: DurableStorage): ProvisioningStep | undefined {
  const pv = storage.boundTo(pvc);
  if (pv) return pvc.status?.phase === 'Bound' ? stepOfBoundPvc(pvc, pv, storage) : undefined;
  const storageClass = storage.durableClassOf(pvc);
  // The binder asks for a new volume only when no existing one fits.
  const isRequested = pvc.metadata?.annotations?.[WANTED_PROVISIONER] === DURABLE.driver;
  return storageClass && isRequested && !pvc.spec?.volumeName && !isDeleting(pvc)
    ? provision(pvc, storageClass, storage)
    : undefined;
}

function provision(
  pvc: PersistentVolumeClaim,
  storageClass: StorageClass,
  storage: DurableStorage,
): ProvisioningStep | undefined {
  const refuse = (why: string): ProvisioningStep | undefined =>
    recordProblem(pvc, ANNOTATIONS.refused, 'ProvisioningFailed', why);
  const [size, unsupported] = [requestedSizeOf(pvc), whyUnsupported(pvc, storageClass)];
  if (unsupported) return refuse(unsupported);
  if ('refusal' in size) return refuse(size.refusal);
  const handle = volumeNameFor(pvc);
  const volume = storage.volume(handle);
  if (storage.persistentVolumesOf(handle).length > 0) return undefined;
  if (!volume) return { do: 'create-volume', spec: { handle, size: size.bytes, claim: nameOf(pvc) } };
  const { capacity, refusal } = volume.status;
  if (capacity === undefined) return refusal ? refuse(refusal) : undefined;
  const notice = { reason: 'ProvisioningSucceeded', message: `The durable volume ${handle} was created.` };
  return {
    do: 'create-pv',
    pv: persistentVolumeFor(pvc, storageClass, capacity),
    pvc,
    notice,
  };
}

function stepOfBoundPvc(
  pvc: PersistentVolumeClaim,
  pv: PersistentVolume,
  storage: DurableStorage,
): ProvisioningStep | undefined {
  const volume = storage.volume(durableHandleOf(pv));
  if (!volume) {
    const message = `This cluster has no durable volume with the handle of PersistentVolume ${pv.metadata?.name ?? ''}, so no pod can mount it. \`ebb volumes\` lists the handles.`;
    return recordProblem(pvc, PROBLEM, 'VolumeNotFound', message);
  }
  const { spec, status } = volume;
  const { capacity = 0, problem } = status;
  const requested = requestedSizeOf(pvc);
  const size = Math.max(capacity, 'bytes' in requested ? requested.bytes : 0);
  const named = nameOf(pvc);
  // If a tenant has bound several PVCs to one handle, none of them sets the Volume's size or its PVC name.
  const isOnlyPvc =
    storage.persistentVolumesOf(spec.handle).filter((each) => each.status?.phase === 'Bound').length <= 1;
  const isRenamed = spec.claim?.namespace !== named.namespace || spec.claim.name !== named.name;
  if (isOnlyPvc && (spec.size !== size || isRenamed))
    return { do: 'patch-volume', volume, spec: { size, claim: named } };
  const refusal = 'refusal' in requested ? requested.refusal : status.refusal;
  return (
    resizeStep(pvc, pv, capacity) ??
    recordProblem(pvc, ANNOTATIONS.refused, 'VolumeResizeFailed', refusal) ??
    recordProblem(pvc, PROBLEM, problem ? `Volume${problem.reason}` : '', problem?.message)
  );
}

/** Does what a CSI external resizer does once the volume is larger. The kubelet then grows the file system. */
function resizeStep(
  pvc: PersistentVolumeClaim,
  pv: PersistentVolume,
  capacity: number,
): ProvisioningStep | undefined {
  const storage = quantityOf(capacity);
  if (bytesOf(pv.spec?.capacity) < capacity)
    return { do: 'patch-pv', pv, patch: { spec: { capacity: { storage } } } };
  const { status } = pvc;
  if (Math.max(bytesOf(status?.capacity), bytesOf(status?.allocatedResources)) >= capacity) return undefined;
  const others = status?.conditions?.filter(({ type }) => type !== RESIZE_PENDING.type) ?? [];
  const pending = {
    allocatedResources: { storage },
    allocatedResourceStatuses: { storage: 'NodeResizePending' },
    conditions: [...others, RESIZE_PENDING],
  };
  const notice = { reason: 'FileSystemResizeRequired', message: RESIZE_PENDING.message };
  return { do: 'patch-pvc', pvc, patch: { status: pending }, notice };
}

/** Reclaims a PV. A volume's data is erased only here, and only under the reclaim policy Delete. */
function stepOfPv(pv: PersistentVolume, storage: DurableStorage): ProvisioningStep | undefined {
  const handle = durableHandleOf(pv);
  if (handle === undefined) return undefined;
  const { finalizers = [] } = pv.metadata ?? {};
  const phase = pv.status?.phase;
  const withFinalizers = (list: string[]): ProvisioningStep => ({
    do: 'patch-pv',
    pv,
    patch: { metadata: { finalizers: list } },
  });
  const deletesData = pv.spec?.persistentVolumeReclaimPolicy === 'Delete';
  if (!isDeleting(pv)) {
    if (!finalizers.includes(RECLAIM_FINALIZER)) return withFinalizers([...finalizers, RECLAIM_FINALIZER]);
    return deletesData && phase === 'Released' ? { do: 'delete-pv', pv } : undefined;
  }
  const { namespace, name = '', uid } = pv.spec?.claimRef ?? {};
  const hasPvc = uid !== undefined && storage.pvc(namespace, name)?.metadata?.uid === uid;
  if (!finalizers.includes(RECLAIM_FINALIZER) || phase === 'Bound' || hasPvc) return undefined;
  const volume = storage.volume(handle);
  const isShared = storage
    .persistentVolumesOf(handle)
    .some((other) => other !== pv && !(isDeleting(other) && other.status?.phase !== 'Bound'));
  if (deletesData && volume && !isDeleting(volume) && !isShared)
    return volume.spec.attachment ? undefined : { do: 'erase-volume', volume };
  return withFinalizers(finalizers.filter((each) => each !== RECLAIM_FINALIZER));
}

function nameOf({ metadata }: PersistentVolumeClaim): NonNullable<VolumeSpec['claim']> {
  return { namespace: metadata?.namespace ?? '', name: metadata?.name ?? '' };
}

function persistentVolumeFor(
  pvc: PersistentVolumeClaim,
  storageClass: StorageClass,
  bytes: number,
): PersistentVolume {
  const handle = volumeNameFor(pvc);
  const matchExpressions = [
    { key: DURABLE.nodeLabel, operator: 'In' as const, values: ['true'] },
    { key: attachedElsewhereLabel(handle), operator: 'DoesNotExist' as const },
  ];
  return {
    metadata: {
      name: handle,
      annotations: { [PROVISIONED_BY]: DURABLE.driver },
      finalizers: [RECLAIM_FINALIZER],
    },
    spec: {
      claimRef: referenceTo(pvc),
      storageClassName: classOf(pvc),
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      mountOptions: storageClass.mountOptions,
      accessModes: pvc.spec?.accessModes,
      capacity: { storage: quantityOf(bytes) },
      csi: { driver: DURABLE.driver, volumeHandle: handle, fsType: 'ext4' },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
  };
}
