import { keyOf } from '@ebbtide/controller-kit';
import { defaultClassOf, selects } from '@ebbtide/pods';
import { DURABLE, isDeleting, isScratch, SCRATCH } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import { isOrphaned, provision } from './scratch';
import {
  annotate,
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
  const smallestFirst = byPvc.get('')?.toSorted((a, b) => sizeOf(a) - sizeOf(b));
  const free = new Set(smallestFirst?.slice(0, MAX_SEARCHED.pvs));
  const classes = new Map(storage.classes.map((each) => [each.metadata?.name, each]));
  const defaultClass = defaultClassOf(storage.classes);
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
    if (reserved) return reserve(reserved, pvc) ?? bind(pvc, reserved);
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
  const setPhase = (wanted: string): Step | undefined =>
    phase === wanted ? undefined : { do: 'patch-pv', pv, patch: { status: { phase: wanted } } };
  if (!claimRef?.uid) return setPhase('Available');
  const other = pvc?.spec?.volumeName;
  if (pvc?.metadata?.uid === claimRef.uid && (!other || other === pv.metadata?.name))
    return other ? setPhase('Bound') : undefined;
  const discard = isScratch(pv) && persistentVolumeReclaimPolicy === 'Delete' && !isDeleting(pv);
  return phase === 'Released' && !discard ? undefined : { do: 'release', pv, discard };
}

/** The next step for a PVC that already names its PV. */
function completeBinding(pvc: PersistentVolumeClaim, pv: PersistentVolume | undefined): Step | undefined {
  const isBound = pvc.status?.phase === 'Bound';
  const setStatus = (status: object): Step => ({ do: 'patch-pvc', pvc, patch: { status } });
  if (!pv || !isFor(pv, pvc)) return isBound ? setStatus({ phase: 'Lost' }) : undefined;
  if (!pv.spec?.claimRef?.uid) return fits(pv, pvc) ? reserve(pv, pvc) : undefined;
  if (!pvc.metadata?.annotations?.[BIND_COMPLETED]) return annotate(pvc, BIND_COMPLETED, 'yes');
  const { accessModes, capacity } = pv.spec;
  return isBound ? undefined : setStatus({ phase: 'Bound', accessModes, capacity });
}

/** Finds or provisions a PV for a PVC that has none yet. */
function find(
  pvc: PersistentVolumeClaim,
  storageClass: StorageClass | undefined,
  search: (pvc: PersistentVolumeClaim) => PersistentVolume | undefined,
  storage: Storage,
): Step | undefined {
  const { provisioner, volumeBindingMode } = storageClass ?? {};
  // A durable volume can be attached to any node, so its PVC does not wait for a consumer.
  const waitsForConsumer = volumeBindingMode === 'WaitForFirstConsumer' && provisioner !== DURABLE.driver;
  // The scheduler either reserves an existing PV for such a PVC, or selects a node for a new one.
  if (waitsForConsumer && !pvc.metadata?.annotations?.[SELECTED_NODE]) return undefined;
  const match = !waitsForConsumer && search(pvc);
  if (match) return reserve(match, pvc);
  if (!storageClass) return undefined;
  if (provisioner === SCRATCH.provisioner) return provision(pvc, storageClass, storage);
  return annotate(pvc, WANTED_PROVISIONER, provisioner);
}

function reserve(pv: PersistentVolume, pvc: PersistentVolumeClaim): Step | undefined {
  return pv.spec?.claimRef?.uid
    ? undefined
    : { do: 'patch-pv', pv, patch: { spec: { claimRef: referenceTo(pvc) } } };
}

/** The scheduler waits for both the name and the annotation, so they are written together. */
function bind(pvc: PersistentVolumeClaim, { metadata }: PersistentVolume): Step {
  const patch = {
    metadata: { annotations: { [BIND_COMPLETED]: 'yes' } },
    spec: { volumeName: metadata?.name },
  };
  return { do: 'patch-pvc', pvc, patch };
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
