import { nameOf, scratchPins, type Pod } from '@ebbtide/pods';
import { ANNOTATIONS, DURABLE } from '@ebbtide/sdk';
import type { PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import { getOrCreate } from '../collections';
import type { ClusterState } from '../state';
import type { DurablePvc } from './durable';
import type { VolumeAffinity } from './node-filter';
import { Storage, type Mount, type StorageState } from './storage';

export interface PodVolumes {
  affinities: VolumeAffinity[];
  /** Without duplicates. */
  durable: DurablePvc[];
  /** Why the pod could not run on any node. */
  obstacle?: string;
  /** Which durable volume is not provisioned yet. Provisioning is quick, but may be refused. */
  provisioning?: string;
}

/** How a pod's PersistentVolumeClaims restrict where it can run. */
export class Volumes {
  private readonly storage: Storage;
  private readonly scratch: ReturnType<typeof scratchPins>;
  private readonly draining: Set<string | undefined>;

  /** By ReadWriteOncePod PersistentVolumeClaim: the first pod that was seen to use it. */
  private readonly users = new Map<PersistentVolumeClaim, Pod>();

  constructor(state: StorageState & Partial<Pick<ClusterState, 'nodes'>>) {
    this.storage = new Storage(state);
    this.scratch = scratchPins(state.volumeClaims, state.volumes);
    this.draining = new Set(state.nodes?.filter((node) => node.state === 'draining').map(({ name }) => name));
  }

  whyPinned(pod: Pod): string | undefined {
    return this.scratch.whyPinned(pod);
  }

  durablePvcsOf(pod: Pod): DurablePvc[] {
    return durableAmong(this.storage.mountsOf(pod));
  }

  /** Whether one of the pod's PersistentVolumeClaims may have a volume that only some nodes can reach. */
  mayRestrictNodes(pod: Pod): boolean {
    return this.storage
      .mountsOf(pod)
      .some(
        ({ pvc, ephemeral, durable }) =>
          !ephemeral && (!durable || Boolean(pvc && this.storage.termsOf(pvc)?.length)),
      );
  }

  /** A PersistentVolumeClaim with no phase comes from a manifest (`ebb plan`), and is assumed to bind. */
  of(pod: Pod): PodVolumes {
    const mounts = this.storage.mountsOf(pod);
    const found: PodVolumes = { affinities: [], durable: durableAmong(mounts) };
    if (found.durable.length > DURABLE.perNode)
      found.obstacle = `It uses ${found.durable.length} durable volumes, and a node can attach at most ${DURABLE.perNode}.`;
    for (const mount of mounts) {
      const provisioning = whyProvisioning(mount);
      found.provisioning ??= provisioning;
      if (provisioning) continue;
      found.obstacle ??= this.whyUnusable(mount) ?? this.whyTaken(mount, pod);
      if (found.obstacle) break;
      const terms = mount.pvc && this.storage.termsOf(mount.pvc);
      if (terms?.length) found.affinities.push({ pvc: mount.name, terms });
    }
    return found;
  }

  private whyUnusable({ name, pvc, ephemeral, durable }: Mount): string | undefined {
    // A generic ephemeral volume's PersistentVolumeClaim is created after its pod.
    if (!pvc) return ephemeral ? undefined : `Its PersistentVolumeClaim ${name} does not exist.`;
    if (pvc.metadata?.deletionTimestamp) return `Its PersistentVolumeClaim ${name} is being deleted.`;
    if (pvc.status?.phase === 'Lost') return `Its PersistentVolumeClaim ${name} has lost its volume.`;
    if (pvc.status?.phase !== 'Pending') return undefined;
    if (durable) return `Its PersistentVolumeClaim ${name} was refused. ${refusalOf(pvc) ?? ''}`;
    return this.storage.classOf(pvc)?.volumeBindingMode === 'WaitForFirstConsumer'
      ? undefined
      : `Its PersistentVolumeClaim ${name} is not bound.`;
  }

  private whyTaken({ name, pvc, durable }: Mount, pod: Pod): string | undefined {
    if (!pvc?.spec?.accessModes?.includes('ReadWriteOncePod')) return undefined;
    // A pod that is leaving does not count as the PVC's user, so that a node can be rented for its replacement.
    if (durable && (pod.metadata?.deletionTimestamp || this.draining.has(pod.spec?.nodeName)))
      return undefined;
    const user = getOrCreate(this.users, pvc, () => pod);
    return user === pod
      ? undefined
      : `Its PersistentVolumeClaim ${name} is ReadWriteOncePod, and pod ${nameOf(user)} has it.`;
  }
}

function whyProvisioning({ name, pvc, ephemeral, durable }: Mount): string | undefined {
  if (!durable) return undefined;
  // A pod that is recreated under the same name gets its ephemeral volume only once the old one is deleted.
  if (!pvc || (ephemeral && pvc.metadata?.deletionTimestamp))
    return `Its PersistentVolumeClaim ${name} has not been created yet.`;
  return pvc.status?.phase === 'Pending' && !pvc.metadata?.deletionTimestamp && !refusalOf(pvc)
    ? `Its PersistentVolumeClaim ${name} is not bound yet.`
    : undefined;
}

function refusalOf({ metadata }: PersistentVolumeClaim): string | undefined {
  return metadata?.annotations?.[ANNOTATIONS.refused]?.slice(0, 500);
}

function durableAmong(mounts: readonly Mount[]): DurablePvc[] {
  const all = mounts.flatMap(({ durable }) => durable ?? []);
  return all.length > 1 ? [...new Map(all.map((each) => [each.key, each])).values()] : all;
}
