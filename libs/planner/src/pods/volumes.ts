import { isScratch } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1';
import type { ClusterState } from '../state';
import { ensure } from '../work';
import { nameOf, namespaceOf } from './demand';
import type { VolumeReach } from './node-filter';

/** What a pod's volume claims mean for where it can run. */
export class Volumes {
  private readonly claims: Map<string, PersistentVolumeClaim>;
  private readonly volumes: Map<string | undefined, PersistentVolume>;

  /** By claim that only one pod can use: the first that was asked about. */
  private readonly users = new Map<PersistentVolumeClaim, Pod>();

  constructor(private readonly state: Pick<ClusterState, 'volumeClaims' | 'volumes' | 'storageClasses'>) {
    this.claims = new Map(state.volumeClaims?.map((claim) => [nameOf(claim), claim]));
    this.volumes = new Map(state.volumes?.map((volume) => [volume.metadata?.name, volume]));
  }

  /** Why a pod is not moved, if a scratch volume is why. A pod's own ephemeral volume ends with it anyway. */
  whyPinned(pod: Pod): string | undefined {
    const claim = pod.spec?.volumes
      ?.map(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName)
      .find((name) =>
        isScratch(this.volumes.get(this.claims.get(`${namespaceOf(pod)}/${name}`)?.spec?.volumeName ?? '')),
      );
    return claim && `Pod ${nameOf(pod)} uses the volume claim ${claim}, whose data would end with the node.`;
  }

  /** `obstacle` says why no node would help. A claim with no phase comes from a file, and is taken to bind. */
  of(pod: Pod): { reaches: VolumeReach[]; obstacle?: string } {
    const reaches: VolumeReach[] = [];
    for (const { name: volume, persistentVolumeClaim, ephemeral } of pod.spec?.volumes ?? []) {
      if (!persistentVolumeClaim && !ephemeral) continue;
      const name = persistentVolumeClaim?.claimName ?? `${pod.metadata?.name}-${volume}`;
      const claim = this.claims.get(`${namespaceOf(pod)}/${name}`);
      const waits = (why: string): ReturnType<Volumes['of']> => ({
        reaches,
        obstacle: `Its volume claim ${name} ${why}.`,
      });
      // An ephemeral volume's claim is made after its pod.
      if (!claim && ephemeral) continue;
      if (!claim) return waits('does not exist');
      if (claim.metadata?.deletionTimestamp) return waits('is being deleted');
      if (claim.status?.phase === 'Lost') return waits('has lost its volume');
      const storageClass = this.state.storageClasses?.find(
        ({ metadata }) => metadata?.name === claim.spec?.storageClassName,
      );
      if (claim.status?.phase === 'Pending' && storageClass?.volumeBindingMode !== 'WaitForFirstConsumer')
        return waits('is not bound');
      if (claim.spec?.accessModes?.includes('ReadWriteOncePod')) {
        const user = ensure(this.users, claim, () => pod);
        if (user !== pod) return waits(`is ReadWriteOncePod, and pod ${nameOf(user)} has it`);
      }
      const terms = claim.spec?.volumeName
        ? this.volumes.get(claim.spec.volumeName)?.spec?.nodeAffinity?.required?.nodeSelectorTerms
        : storageClass?.allowedTopologies?.map(({ matchLabelExpressions = [] }) => ({
            matchExpressions: matchLabelExpressions.map((each) => ({ ...each, operator: 'In' as const })),
          }));
      if (terms?.length) reaches.push({ claim: name, terms });
    }
    return { reaches };
  }
}
