import { keyOf } from '@ebbtide/controller-kit';
import { createdAt, selects } from '@ebbtide/pods';
import { DEFAULT_CLASS, DURABLE, isDeleting, isScratch, SCRATCH, type InstanceSnapshot } from '@ebbtide/sdk';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import { isOrphaned, provision } from './scratch';
import {
  BIND_COMPLETED,
  bytesOf,
  classOf,
  referenceTo,
  SELECTED_NODE,
  WANTED_PROVISIONER,
  type Claim,
  type Step,
  type Volume,
} from './steps';

export interface Storage {
  claims: Claim[];
  volumes: Volume[];
  classes: StorageClass[];
  /** Undefined means unknown. */
  snapshot: InstanceSnapshot | undefined;
  hasNode(name: string): boolean;
}

/** Each claim that looks for a volume is compared with each free one, and all tenants wait meanwhile. */
const MAX_SEARCHED = { claims: 200, volumes: 500 };

/** The next write for each claim and volume: what Kubernetes' own binder would do, and what scratch volumes need. */
export function nextSteps(storage: Storage): Step[] {
  const claims = new Map(storage.claims.map((claim) => [keyOf(claim.metadata), claim]));
  const byName = new Map(storage.volumes.map((volume) => [volume.metadata?.name, volume]));
  const byClaim = Map.groupBy(storage.volumes, ({ spec }) => (spec?.claimRef ? keyOf(spec.claimRef) : ''));
  const free = new Set(
    byClaim
      .get('')
      ?.toSorted((a, b) => sizeOf(a) - sizeOf(b))
      .slice(0, MAX_SEARCHED.volumes),
  );
  const classes = new Map(storage.classes.map((each) => [each.metadata?.name, each]));
  const [defaultClass] = storage.classes
    .filter(({ metadata }) => metadata?.annotations?.[DEFAULT_CLASS] === 'true')
    .sort((a, b) => createdAt(b) - createdAt(a));
  let searches = 0;
  const search = (claim: Claim): Volume | undefined => {
    const { selector } = claim.spec ?? {};
    const isMatch = (volume: Volume): boolean =>
      fits(volume, claim) && (!selector || selects(selector, volume.metadata?.labels));
    const match = searches++ < MAX_SEARCHED.claims ? free.values().find(isMatch) : undefined;
    return match && free.delete(match) ? match : undefined;
  };
  const ofClaim = (claim: Claim): Step | undefined => {
    if (isDeleting(claim)) return undefined;
    const { volumeName } = claim.spec ?? {};
    if (volumeName) return complete(claim, byName.get(volumeName));
    const reserved = byClaim
      .get(keyOf(claim.metadata))
      ?.find((volume) => isFor(volume, claim) && fits(volume, claim));
    if (reserved)
      return (
        reserve(reserved, claim) ?? {
          do: 'patch-claim',
          claim,
          patch: { spec: { volumeName: reserved.metadata?.name } },
        }
      );
    if (defaultClass && claim.spec?.storageClassName === undefined && classOf(claim) === '')
      return { do: 'patch-claim', claim, patch: { spec: { storageClassName: defaultClass.metadata?.name } } };
    return find(claim, classes.get(classOf(claim)), search, storage);
  };
  return [
    ...storage.claims.map(ofClaim),
    ...storage.volumes.map((volume) => ofVolume(volume, claims.get(keyOf(volume.spec?.claimRef)), storage)),
  ].filter((step) => step !== undefined);
}

function ofVolume(volume: Volume, claim: Claim | undefined, { snapshot }: Storage): Step | undefined {
  const { claimRef, persistentVolumeReclaimPolicy } = volume.spec ?? {};
  const phase = volume.status?.phase;
  if (isOrphaned(volume, snapshot)) return { do: 'renew', volume };
  if (!claimRef?.uid)
    return phase === 'Available' ? undefined : { do: 'set-volume-phase', volume, phase: 'Available' };
  const other = claim?.spec?.volumeName;
  if (claim?.metadata?.uid === claimRef.uid && (!other || other === volume.metadata?.name))
    return phase === 'Bound' || !other ? undefined : { do: 'set-volume-phase', volume, phase: 'Bound' };
  const discard = isScratch(volume) && persistentVolumeReclaimPolicy === 'Delete' && !isDeleting(volume);
  return phase === 'Released' && !discard ? undefined : { do: 'release', volume, discard };
}

/** For a claim that names its volume. */
function complete(claim: Claim, volume: Volume | undefined): Step | undefined {
  const phase = claim.status?.phase;
  if (!volume || !isFor(volume, claim))
    return phase === 'Bound' ? { do: 'set-claim-status', claim, status: { phase: 'Lost' } } : undefined;
  if (!volume.spec?.claimRef?.uid) return fits(volume, claim) ? reserve(volume, claim) : undefined;
  if (!claim.metadata?.annotations?.[BIND_COMPLETED])
    return { do: 'patch-claim', claim, patch: { metadata: { annotations: { [BIND_COMPLETED]: 'yes' } } } };
  const { accessModes, capacity } = volume.spec;
  return phase === 'Bound'
    ? undefined
    : { do: 'set-claim-status', claim, status: { phase: 'Bound', accessModes, capacity } };
}

/** For a claim that has no volume yet. */
function find(
  claim: Claim,
  storageClass: StorageClass | undefined,
  search: (claim: Claim) => Volume | undefined,
  storage: Storage,
): Step | undefined {
  const annotations = claim.metadata?.annotations ?? {};
  // A durable volume can be attached to any node, so its claim waits for none.
  if (
    storageClass?.volumeBindingMode === 'WaitForFirstConsumer' &&
    storageClass.provisioner !== DURABLE.driver
  ) {
    // The scheduler reserves a volume that is there, or else names a node.
    if (!annotations[SELECTED_NODE]) return undefined;
  } else {
    const match = search(claim);
    if (match) return reserve(match, claim);
  }
  if (!storageClass) return undefined;
  const { provisioner } = storageClass;
  if (provisioner === SCRATCH.provisioner) return provision(claim, storageClass, storage);
  if (annotations[WANTED_PROVISIONER] === provisioner) return undefined;
  return {
    do: 'patch-claim',
    claim,
    patch: { metadata: { annotations: { [WANTED_PROVISIONER]: provisioner } } },
  };
}

function reserve(volume: Volume, claim: Claim): Step | undefined {
  return volume.spec?.claimRef?.uid
    ? undefined
    : { do: 'patch-volume', volume, patch: { spec: { claimRef: referenceTo(claim) } } };
}

/** Whether the volume is free, or reserved for this very claim. */
function isFor({ spec }: Volume, { metadata }: Claim): boolean {
  const { claimRef } = spec ?? {};
  return (
    !claimRef || (keyOf(claimRef) === keyOf(metadata) && (claimRef.uid ?? metadata?.uid) === metadata?.uid)
  );
}

function sizeOf({ spec }: Volume): number {
  return bytesOf(spec?.capacity);
}

function fits(volume: Volume, claim: Claim): boolean {
  const { accessModes = [], resources, volumeMode } = claim.spec ?? {};
  return (
    !isDeleting(volume) &&
    (volume.spec?.claimRef !== undefined || classOf(volume) === classOf(claim)) &&
    volume.spec?.volumeMode === volumeMode &&
    sizeOf(volume) >= bytesOf(resources?.requests) &&
    accessModes.every((mode) => volume.spec?.accessModes?.includes(mode))
  );
}
