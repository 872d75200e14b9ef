import { isDeleting, type Volume, type VolumeReport } from '@ebbtide/sdk';
import type { StoredPvc, StoredPvcs } from './stored-pvcs';

/** One report for each PersistentVolumeClaim, and then one for each durable volume that no PVC uses. */
export function volumeReports(
  { pvcs, complete }: StoredPvcs,
  volumes: Volume[],
  nodeOf: (volume: Volume) => string | undefined,
): VolumeReport[] {
  const unused = new Map(volumes.map((volume) => [volume.spec.handle, volume]));
  const take = (handle = ''): Volume | undefined => {
    const volume = unused.get(handle);
    unused.delete(handle);
    return volume;
  };
  const bound = pvcs.map(({ handle }) => take(handle));
  // A volume's handle contains the uid of the PVC that it was created for. Matching by the PVC's name would be wrong,
  // because a new PVC can reuse the name of a retained volume's former PVC.
  const ofPvcs = pvcs.map((pvc, index) => {
    const volume = pvc.phase === 'Bound' ? bound[index] : take(`pvc-${pvc.uid}`);
    return volume ? withVolume(ofPvc(pvc), volume, nodeOf(volume)) : ofPvc(pvc);
  });
  const others = [...unused.values()].map((each) => withVolume(ofUnused(each, complete), each, nodeOf(each)));
  return [...ofPvcs.sort(byName), ...others.sort(byName)];
}

function ofPvc(pvc: StoredPvc): VolumeReport {
  const {
    namespace,
    name: claim,
    storageClass,
    scratch: dataEndsWithNode,
    requestedBytes,
    bytes,
    refusal,
  } = pvc;
  const state = pvc.deleting ? 'Terminating' : pvc.phase;
  return { namespace, claim, storageClass, state, dataEndsWithNode, requestedBytes, bytes, refusal };
}

function ofUnused(volume: Volume, areAllPvcsKnown: boolean): VolumeReport {
  const { claim: pvc, size: requestedBytes } = volume.spec;
  const state = isDeleting(volume) ? 'Terminating' : areAllPvcsKnown ? 'Retained' : 'Unknown';
  return { namespace: pvc?.namespace, claim: pvc?.name, state, dataEndsWithNode: false, requestedBytes };
}

function withVolume(report: VolumeReport, { spec, status }: Volume, node: string | undefined): VolumeReport {
  const { capacity: bytes, usedBytes, problem } = status;
  const refusal = report.refusal ?? status.refusal;
  return { ...report, handle: spec.handle, bytes, usedBytes, node, refusal, problem: problem?.message };
}

function byName(a: VolumeReport, b: VolumeReport): number {
  const compare = (field: 'namespace' | 'claim' | 'handle'): number =>
    (a[field] ?? '').localeCompare(b[field] ?? '');
  return compare('namespace') || compare('claim') || compare('handle');
}
