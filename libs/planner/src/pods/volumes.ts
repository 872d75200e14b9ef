import { nameOf, scratchPins } from '@ebbtide/pods';
import { ANNOTATIONS, DURABLE } from '@ebbtide/sdk';
import type { PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1';
import { ensure } from '../ensure';
import type { ClusterState } from '../state';
import type { DurableClaim } from './durable';
import type { VolumeReach } from './node-filter';
import { Storage, type Mount, type StorageState } from './storage';

export interface PodVolumes {
  reaches: VolumeReach[];
  /** Each once. */
  durable: DurableClaim[];
  /** Why no node would help. */
  obstacle?: string;
  /** Which durable volume is yet to be provisioned. That takes a moment, but it may end in a refusal. */
  provisioning?: string;
}

/** What a pod's volume claims mean for where it can run. */
export class Volumes {
  private readonly storage: Storage;
  private readonly scratch: ReturnType<typeof scratchPins>;
  private readonly draining: Set<string | undefined>;

  /** By claim that only one pod can use: the first that was asked about. */
  private readonly users = new Map<PersistentVolumeClaim, Pod>();

  constructor(state: StorageState & Partial<Pick<ClusterState, 'nodes'>>) {
    this.storage = new Storage(state);
    this.scratch = scratchPins(state.volumeClaims, state.volumes);
    this.draining = new Set(state.nodes?.filter((node) => node.state === 'draining').map(({ name }) => name));
  }

  whyPinned(pod: Pod): string | undefined {
    return this.scratch.whyPinned(pod);
  }

  durableClaimsOf(pod: Pod): DurableClaim[] {
    return durableAmong(this.storage.mountsOf(pod));
  }

  /** Whether one of the pod's PersistentVolumeClaims may have a volume that only some nodes can reach. */
  mayRestrictNodes(pod: Pod): boolean {
    return this.storage
      .mountsOf(pod)
      .some(
        ({ claim, ephemeral, durable }) =>
          !ephemeral && (!durable || Boolean(claim && this.storage.termsOf(claim)?.length)),
      );
  }

  /** A claim with no phase comes from a file, and is taken to bind. */
  of(pod: Pod): PodVolumes {
    const mounts = this.storage.mountsOf(pod);
    const found: PodVolumes = { reaches: [], durable: durableAmong(mounts) };
    if (found.durable.length > DURABLE.perNode)
      found.obstacle = `It uses ${found.durable.length} durable volumes, and a node can attach at most ${DURABLE.perNode}.`;
    for (const mount of mounts) {
      const provisioning = whyProvisioning(mount);
      found.provisioning ??= provisioning;
      if (provisioning) continue;
      found.obstacle ??= this.whyUnusable(mount) ?? this.whyTaken(mount, pod);
      if (found.obstacle) break;
      const terms = mount.claim && this.storage.termsOf(mount.claim);
      if (terms?.length) found.reaches.push({ claim: mount.name, terms });
    }
    return found;
  }

  private whyUnusable({ name, claim, ephemeral, durable }: Mount): string | undefined {
    // An ephemeral volume's claim is made after its pod.
    if (!claim) return ephemeral ? undefined : `Its volume claim ${name} does not exist.`;
    if (claim.metadata?.deletionTimestamp) return `Its volume claim ${name} is being deleted.`;
    if (claim.status?.phase === 'Lost') return `Its volume claim ${name} has lost its volume.`;
    if (claim.status?.phase !== 'Pending') return undefined;
    if (durable) return `Its PersistentVolumeClaim ${name} was refused. ${refusalOf(claim) ?? ''}`;
    return this.storage.classOf(claim)?.volumeBindingMode === 'WaitForFirstConsumer'
      ? undefined
      : `Its volume claim ${name} is not bound.`;
  }

  private whyTaken({ name, claim, durable }: Mount, pod: Pod): string | undefined {
    if (!claim?.spec?.accessModes?.includes('ReadWriteOncePod')) return undefined;
    // The pod that replaces this one needs a node before this one has gone.
    if (durable && (pod.metadata?.deletionTimestamp || this.draining.has(pod.spec?.nodeName)))
      return undefined;
    const user = ensure(this.users, claim, () => pod);
    return user === pod
      ? undefined
      : `Its volume claim ${name} is ReadWriteOncePod, and pod ${nameOf(user)} has it.`;
  }
}

function whyProvisioning({ name, claim, ephemeral, durable }: Mount): string | undefined {
  if (!durable) return undefined;
  // A pod that is made again under its name gets its ephemeral volume once its predecessor's has gone.
  if (!claim || (ephemeral && claim.metadata?.deletionTimestamp))
    return `Its PersistentVolumeClaim ${name} has not been created yet.`;
  return claim.status?.phase === 'Pending' && !claim.metadata?.deletionTimestamp && !refusalOf(claim)
    ? `Its PersistentVolumeClaim ${name} is not bound yet.`
    : undefined;
}

function refusalOf({ metadata }: PersistentVolumeClaim): string | undefined {
  return metadata?.annotations?.[ANNOTATIONS.refused]?.slice(0, 500);
}

function durableAmong(mounts: readonly Mount[]): DurableClaim[] {
  const all = mounts.flatMap(({ durable }) => durable ?? []);
  return all.length > 1 ? [...new Map(all.map((each) => [each.key, each])).values()] : all;
}
