import { isDeleting, type Volume, type VolumeReport } from '@ebbtide/sdk';
import type { StoredPvc, StoredPvcs } from './stored-pvcs';

/** One report for each PersistentVolumeClaim, and then one for each durable volume that no PVC uses. */
export function volumeReports(
  { claims, complete }: StoredPvcs,
  volumes: Volume[],
  nodeOf: (volume: Volume) => string | undefined,
): VolumeReport[] {
  const unclaimed = new Map(volumes.map((volume) => [volume.spec.handle, volume]));
  const take = (handle = ''): Volume | undefined => {
    const volume = unclaimed.get(handle);
    unclaimed.delete(handle);
    return volume;
  };
  const bound = claims.map(({ handle }) => take(handle));
  // A volume's handle contains the uid of the PVC that it was created for. Matching by the PVC's name would be wrong,
  // because a new PVC can reuse the name of a retained volume's former PVC.
  const ofClaims = claims.map((claim, index) => {
    const volume = claim.phase === 'Bound' ? bound[index] : take(`pvc-${claim.uid}`);
    return volume ? withVolume(ofClaim(claim), volume, nodeOf(volume)) : ofClaim(claim);
  });
  const others = [...unclaimed.values()].map((volume) =>
    withVolume(ofUnclaimed(volume, complete), volume, nodeOf(volume)),
  );
  return [...ofClaims.sort(byName), ...others.sort(byName)];
}

function ofClaim(claim: StoredPvc): VolumeReport {
  const { namespace, name, storageClass, requestedBytes, bytes, refusal } = claim;
  const state = claim.deleting ? 'Terminating' : claim.phase;
  return {
    namespace,
    claim: name,
    storageClass,
    state,
    dataEndsWithNode: claim.scratch,
    requestedBytes,
    bytes,
    refusal,
  };
}

function ofUnclaimed(volume: Volume, areAllClaimsKnown: boolean): VolumeReport {
  const { claim, size } = volume.spec;
  return {
    namespace: claim?.namespace,
    claim: claim?.name,
    state: isDeleting(volume) ? 'Terminating' : areAllClaimsKnown ? 'Retained' : 'Unknown',
    dataEndsWithNode: false,
    requestedBytes: size,
  };
}

function withVolume(report: VolumeReport, { spec, status }: Volume, node: string | undefined): VolumeReport {
  return {
    ...report,
    handle: spec.handle,
    bytes: status.capacity,
    usedBytes: status.usedBytes,
    node,
    refusal: report.refusal ?? status.refusal,
    problem: status.problem?.message,
  };
}

function byName(a: VolumeReport, b: VolumeReport): number {
  const compare = (field: 'namespace' | 'claim' | 'handle'): number =>
    (a[field] ?? '').localeCompare(b[field] ?? '');
  return compare('namespace') || compare('claim') || compare('handle');
}
