import { keyOf } from '@ebbtide/controller-kit';
import { DURABLE, durableHandleOf, type Volume } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import { classOf } from '../steps';

/** One tenant's PVCs, PVs and StorageClasses, and its Volume resources, with look-ups between them. */
export class DurableStorage {
  private readonly pvcsByKey: Map<string, PersistentVolumeClaim>;
  private readonly pvsByName: Map<string | undefined, PersistentVolume>;
  private readonly pvsByHandle: Map<string | undefined, PersistentVolume[]>;
  private readonly volumesByHandle: Map<string | undefined, Volume>;

  constructor(
    readonly pvcs: PersistentVolumeClaim[],
    readonly persistentVolumes: PersistentVolume[],
    private readonly classes: StorageClass[],
    readonly volumes: Volume[],
  ) {
    this.pvcsByKey = new Map(pvcs.map((pvc) => [keyOf(pvc.metadata), pvc]));
    this.pvsByName = new Map(persistentVolumes.map((each) => [each.metadata?.name, each]));
    this.pvsByHandle = Map.groupBy(persistentVolumes, durableHandleOf);
    this.volumesByHandle = new Map(volumes.map((volume) => [volume.spec.handle, volume]));
  }

  pvc(namespace: string | undefined, name: string): PersistentVolumeClaim | undefined {
    return this.pvcsByKey.get(keyOf({ namespace, name }));
  }

  /** Finds only this cluster's Volumes, whatever handle the tenant writes in a PV. */
  volume(handle: string | undefined): Volume | undefined {
    return this.volumesByHandle.get(handle);
  }

  persistentVolumesOf(handle: string): PersistentVolume[] {
    return this.pvsByHandle.get(handle) ?? [];
  }

  /** The durable PersistentVolume that a PVC is bound to. */
  boundTo({ metadata, spec }: PersistentVolumeClaim): PersistentVolume | undefined {
    const pv = this.pvsByName.get(spec?.volumeName ?? '');
    return durableHandleOf(pv) !== undefined && pv?.spec?.claimRef?.uid === metadata?.uid ? pv : undefined;
  }

  durableClassOf(pvc: PersistentVolumeClaim): StorageClass | undefined {
    return this.classes.find(
      ({ metadata, provisioner }) => metadata?.name === classOf(pvc) && provisioner === DURABLE.driver,
    );
  }
}
