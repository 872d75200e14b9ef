import { controllerOf, defaultClassOf, nameOf, namespaceOf, type Pod, type PodVolume } from '@ebbtide/pods';
import { DURABLE, durableHandleOf } from '@ebbtide/sdk';
import type { StatefulSet } from 'kubernetes-types/apps/v1';
import type {
  NodeSelectorTerm,
  PersistentVolume,
  PersistentVolumeClaim,
  PersistentVolumeClaimSpec,
} from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import type { ClusterState } from '../state';
import { tenantTermsOf, type DurablePvc } from './durable';

export type StorageState = Pick<ClusterState, 'volumeClaims' | 'volumes' | 'storageClasses' | 'workloads'>;

/** One of a pod's volumes that comes from a PersistentVolumeClaim. */
export interface Mount {
  name: string;
  /** Undefined if the PersistentVolumeClaim does not exist. */
  pvc: PersistentVolumeClaim | undefined;
  ephemeral: boolean;
  durable: DurablePvc | undefined;
}

/** Finds a pod's PersistentVolumeClaims, and the volume and StorageClass of each. */
export class Storage {
  private readonly pvcs: Map<string, PersistentVolumeClaim>;
  private readonly volumes: Map<string | undefined, PersistentVolume>;
  private readonly classes: Map<string | undefined, StorageClass>;
  private readonly defaultClass: StorageClass | undefined;
  private statefulSets: Map<string | undefined, StatefulSet> | undefined;

  constructor(private readonly state: StorageState) {
    this.pvcs = new Map(state.volumeClaims?.map((pvc) => [nameOf(pvc), pvc]));
    this.volumes = new Map(state.volumes?.map((volume) => [volume.metadata?.name, volume]));
    this.classes = new Map(state.storageClasses?.map((each) => [each.metadata?.name, each]));
    this.defaultClass = defaultClassOf(state.storageClasses);
  }

  mountsOf(pod: Pod): Mount[] {
    const mounts: Mount[] = [];
    for (const volume of pod.spec?.volumes ?? [])
      if (volume.persistentVolumeClaim || volume.ephemeral) mounts.push(this.mountOf(pod, volume));
    return mounts;
  }

  mountOf(pod: Pod, { name: volume, persistentVolumeClaim, ephemeral }: PodVolume): Mount {
    const name = persistentVolumeClaim?.claimName ?? `${pod.metadata?.name ?? ''}-${volume}`;
    const key = `${namespaceOf(pod)}/${name}`;
    const pvc = this.pvcs.get(key);
    const source = pvc ?? ephemeral?.volumeClaimTemplate ?? this.templateOf(pod, name);
    const bound = pvc && this.volumeOf(pvc);
    const handle = durableHandleOf(bound);
    const isDurable = bound ? handle !== undefined : source && this.provisionsDurable(source.spec);
    const exclusive = source?.spec?.accessModes?.includes('ReadWriteOncePod') ?? false;
    return {
      name,
      pvc,
      ephemeral: Boolean(ephemeral),
      durable: isDurable ? { key, name, handle, exclusive } : undefined,
    };
  }

  volumeOf({ spec }: PersistentVolumeClaim): PersistentVolume | undefined {
    return spec?.volumeName ? this.volumes.get(spec.volumeName) : undefined;
  }

  classOf({ spec }: PersistentVolumeClaim): StorageClass | undefined {
    return this.classes.get(spec?.storageClassName);
  }

  /** The node selector terms of its volume. Undefined if every node can reach the volume. */
  termsOf(pvc: PersistentVolumeClaim): NodeSelectorTerm[] | undefined {
    if (!pvc.spec?.volumeName)
      return this.classOf(pvc)?.allowedTopologies?.map(({ matchLabelExpressions = [] }) => ({
        matchExpressions: matchLabelExpressions.map((each) => ({ ...each, operator: 'In' as const })),
      }));
    const volume = this.volumeOf(pvc);
    const terms = volume?.spec?.nodeAffinity?.required?.nodeSelectorTerms;
    const handle = durableHandleOf(volume);
    return terms && handle !== undefined ? tenantTermsOf(terms, handle) : terms;
  }

  private provisionsDurable(spec: PersistentVolumeClaimSpec | undefined): boolean {
    const name = spec?.storageClassName;
    return (name === undefined ? this.defaultClass : this.classes.get(name))?.provisioner === DURABLE.driver;
  }

  /** The `volumeClaimTemplate` of the pod's StatefulSet that produces a PersistentVolumeClaim of this name, if any. */
  private templateOf(pod: Pod, name: string): PersistentVolumeClaim | undefined {
    this.statefulSets ??= new Map(
      this.state.workloads?.flatMap((each) =>
        each.kind === 'StatefulSet' ? [[each.metadata?.uid, each] as const] : [],
      ),
    );
    return this.statefulSets
      .get(controllerOf(pod)?.uid)
      ?.spec?.volumeClaimTemplates?.find(
        ({ metadata }) => `${metadata?.name ?? ''}-${pod.metadata?.name ?? ''}` === name,
      );
  }
}
