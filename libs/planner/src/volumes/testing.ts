import type { Pod, PodVolume } from '@ebbtide/pods';
import { attachedElsewhereLabel, DEFAULT_CLASS, DURABLE } from '@ebbtide/sdk';
import type { PersistentVolume } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import type { Plan } from '../plan';
import type { ClusterState, ExistingNode } from '../state';
import { large, node, NOW, ownedBy, planFor, pod, small } from '../testing';

// What the tests of durable volumes build their clusters from.

export const durableClass: StorageClass = {
  metadata: { name: DURABLE.storageClass, annotations: { [DEFAULT_CLASS]: 'true' } },
  provisioner: DURABLE.driver,
};
export const roomy = { ...small, pods: 110 };

export function mounts(...pvcs: string[]): { volumes: PodVolume[] } {
  return { volumes: pvcs.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })) };
}

/** A ReplicaSet's pod with these PersistentVolumeClaims. */
export function user(
  name: string,
  cpu: string,
  pvcs: string[],
  spec: object = {},
  metadata: object = {},
): Pod {
  return pod(name, cpu, { ...mounts(...pvcs), ...spec }, { ...ownedBy('ReplicaSet'), ...metadata });
}

export function able(more: Partial<ExistingNode> = {}, labels: Record<string, string> = {}): ExistingNode {
  return node({
    shape: roomy,
    node: { metadata: { labels: { [DURABLE.nodeLabel]: 'true', ...labels } } },
    ...more,
  });
}

export function durableVolume(
  name: string,
  ...more: { key: string; operator: 'Exists' }[]
): PersistentVolume {
  const matchExpressions = [
    { key: DURABLE.nodeLabel, operator: 'In' as const, values: ['true'] },
    { key: attachedElsewhereLabel(name), operator: 'DoesNotExist' as const },
    ...more,
  ];
  return {
    metadata: { name },
    spec: {
      csi: { driver: DURABLE.driver, volumeHandle: name },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
  };
}

/** Each of these is Bound to a durable volume of its name. */
export function bound(...names: string[]): Required<Pick<ClusterState, 'volumeClaims' | 'volumes'>> {
  return {
    volumeClaims: names.map((name) => ({
      metadata: { name },
      spec: { volumeName: name },
      status: { phase: 'Bound' },
    })),
    volumes: names.map((name) => durableVolume(name)),
  };
}

/** The state in which every PersistentVolumeClaim that its pods name is Bound, unless it lists its own. */
export function withStorage(state: Partial<ClusterState>): Partial<ClusterState> {
  const names = (state.pods ?? [])
    .flatMap(({ spec }) => spec?.volumes ?? [])
    .flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
  return {
    shapes: [roomy, { ...large, pods: 110 }],
    storageClasses: [durableClass],
    ...bound(...new Set(names)),
    ...state,
  };
}

export function planNow(state: Partial<ClusterState>): Plan {
  return planFor(withStorage(state));
}

/** The plan once nothing has changed for a minute. */
export function planLater(state: Partial<ClusterState>): Plan {
  return planFor(withStorage(state), NOW + 60_000, planNow(state).memory);
}
