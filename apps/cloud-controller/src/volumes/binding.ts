import { keyOf } from '@ebbtide/controller-kit';
import { createdAt, selects } from '@ebbtide/pods';
import { DEFAULT_CLASS, DURABLE, isDeleting, isScratch, SCRATCH } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import { isOrphaned, provision } from './scratch';
import {
  BIND_COMPLETED,
  bytesOf,
  classOf,
  referenceTo,
  SELECTED_NODE,
  WANTED_PROVISIONER,
  type Step,
  type Storage,
} from './steps';

/** Bounds the search, which compares each unbound PVC with each free PV and blocks all tenants meanwhile. */
const MAX_SEARCHED = { pvcs: 200, pvs: 500 };

/** The next write for each PVC and PV: what Kubernetes' own binder would do, and what scratch volumes need. */
export function nextSteps(storage: Storage): Step[] {
  const pvcs = new Map(storage.pvcs.map((pvc) => [keyOf(pvc.metadata), pvc]));
  const byName = new Map(storage.pvs.map((pv) => [pv.metadata?.name, pv]));
  const byPvc = Map.groupBy(storage.pvs, ({ spec }) => (spec?.claimRef ? keyOf(spec.claimRef) : ''));
  const free = new Set(
    byPvc
      .get('')
      ?.toSorted((a, b) => sizeOf(a) - sizeOf(b))
      .slice(0, MAX_SEARCHED.pvs),
  );
  const classes = new Map(storage.classes.map((each) => [each.metadata?.name, each]));
  const [defaultClass] = storage.classes
    .filter(({ metadata }) => metadata?.annotations?.[DEFAULT_CLASS] === 'true')
    .sort((a, b) => createdAt(b) - createdAt(a));
  let searches = 0;
  const search = (pvc: PersistentVolumeClaim): PersistentVolume | undefined => {
    const { selector } = pvc.spec ?? {};
    const isMatch = (pv: PersistentVolume): boolean =>
      fits(pv, pvc) && (!selector || selects(selector, pv.metadata?.labels));
    const match = searches++ < MAX_SEARCHED.pvcs ? free.values().find(isMatch) : undefined;
    return match && free.delete(match) ? match : undefined;
  };
  const stepOfPvc = (pvc: PersistentVolumeClaim): Step | undefined => {
    if (isDeleting(pvc)) return undefined;
    const { volumeName } = pvc.spec ?? {};
    if (volumeName) return completeBinding(pvc, byName.get(volumeName));
    const reserved = byPvc.get(keyOf(pvc.metadata))?.find((pv) => isFor(pv, pvc) && fits(pv, pvc));
    if (reserved)
      return (
        reserve(reserved, pvc) ?? {
          do: 'patch-pvc',
          pvc,
          patch: { spec: { volumeName: reserved.metadata?.name } },
        }
      );
    if (defaultClass && pvc.spec?.storageClassName === undefined && classOf(pvc) === '')
      return { do: 'patch-pvc', pvc, patch: { spec: { storageClassName: defaultClass.metadata?.name } } };
    return find(pvc, classes.get(classOf(pvc)), search, storage);
  };
  return [
    ...storage.pvcs.map(stepOfPvc),
    ...storage.pvs.map((pv) => stepOfPv(pv, pvcs.get(keyOf(pv.spec?.claimRef)), storage)),
  ].filter((step) => step !== undefined);
}

function stepOfPv(
  pv: PersistentVolume,
  pvc: PersistentVolumeClaim | undefined,
  { snapshot }: Storage,
): Step | undefined {
  const { claimRef, persistentVolumeReclaimPolicy } = pv.spec ?? {};
  const phase = pv.status?.phase;
  if (isOrphaned(pv, snapshot)) return { do: 'replace', pv };
  if (!claimRef?.uid)
    return phase === 'Available' ? undefined : { do: 'set-pv-phase', pv, phase: 'Available' };
  const other = pvc?.spec?.volumeName;
  if (pvc?.metadata?.uid === claimRef.uid && (!other || other === pv.metadata?.name))
    return phase === 'Bound' || !other ? undefined : { do: 'set-pv-phase', pv, phase: 'Bound' };
  const discard = isScratch(pv) && persistentVolumeReclaimPolicy === 'Delete' && !isDeleting(pv);
  return phase === 'Released' && !discard ? undefined : { do: 'release', pv, discard };
}

/** The next step for a PVC that already names its PV. */
function completeBinding(pvc: PersistentVolumeClaim, pv: PersistentVolume | undefined): Step | undefined {
  const phase = pvc.status?.phase;
  if (!pv || !isFor(pv, pvc))
    return phase === 'Bound' ? { do: 'set-pvc-status', pvc, status: { phase: 'Lost' } } : undefined;
  if (!pv.spec?.claimRef?.uid) return fits(pv, pvc) ? reserve(pv, pvc) : undefined;
  if (!pvc.metadata?.annotations?.[BIND_COMPLETED])
    return { do: 'patch-pvc', pvc, patch: { metadata: { annotations: { [BIND_COMPLETED]: 'yes' } } } };
  const { accessModes, capacity } = pv.spec;
  return phase === 'Bound'
    ? undefined
    : { do: 'set-pvc-status', pvc, status: { phase: 'Bound', accessModes, capacity } };
}

/** Finds or provisions a PV for a PVC that has none yet. */
function find(
  pvc: PersistentVolumeClaim,
  storageClass: StorageClass | undefined,
  search: (pvc: PersistentVolumeClaim) => PersistentVolume | undefined,
  storage: Storage,
): Step | undefined {
  const annotations = pvc.metadata?.annotations ?? {};
  // A durable volume can be attached to any node, so its PVC does not wait for a consumer.
  if (
    storageClass?.volumeBindingMode === 'WaitForFirstConsumer' &&
    storageClass.provisioner !== DURABLE.driver
  ) {
    // The scheduler either reserves an existing PV, or selects a node for a new one.
    if (!annotations[SELECTED_NODE]) return undefined;
  } else {
    const match = search(pvc);
    if (match) return reserve(match, pvc);
  }
  if (!storageClass) return undefined;
  const { provisioner } = storageClass;
  if (provisioner === SCRATCH.provisioner) return provision(pvc, storageClass, storage);
  if (annotations[WANTED_PROVISIONER] === provisioner) return undefined;
  return {
    do: 'patch-pvc',
    pvc,
    patch: { metadata: { annotations: { [WANTED_PROVISIONER]: provisioner } } },
  };
}

function reserve(pv: PersistentVolume, pvc: PersistentVolumeClaim): Step | undefined {
  return pv.spec?.claimRef?.uid
    ? undefined
    : { do: 'patch-pv', pv, patch: { spec: { claimRef: referenceTo(pvc) } } };
}

/** Whether the PV is free, or reserved for this PVC. */
function isFor({ spec }: PersistentVolume, { metadata }: PersistentVolumeClaim): boolean {
  const { claimRef } = spec ?? {};
  return (
    !claimRef || (keyOf(claimRef) === keyOf(metadata) && (claimRef.uid ?? metadata?.uid) === metadata?.uid)
  );
}

function sizeOf({ spec }: PersistentVolume): number {
  return bytesOf(spec?.capacity);
}

function fits(pv: PersistentVolume, pvc: PersistentVolumeClaim): boolean {
  const { accessModes = [], resources, volumeMode } = pvc.spec ?? {};
  return (
    !isDeleting(pv) &&
    (pv.spec?.claimRef !== undefined || classOf(pv) === classOf(pvc)) &&
    pv.spec?.volumeMode === volumeMode &&
    sizeOf(pv) >= bytesOf(resources?.requests) &&
    accessModes.every((mode) => pv.spec?.accessModes?.includes(mode))
  );
}
