import { claimNamesOf, defaultClassOf, nameOf } from '@ebbtide/pods';
import { DURABLE } from '@ebbtide/sdk';
import type { PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import type { Inventory } from './inventory';

/** The StorageClasses in the manifests, and the durable one that every cluster has. */
export function storageClassesOf(inventory: Inventory): StorageClass[] {
  const durable = { metadata: { name: DURABLE.storageClass }, provisioner: DURABLE.driver };
  const written = inventory.all('StorageClass');
  return written.some(({ metadata }) => metadata?.name === DURABLE.storageClass)
    ? written
    : [...written, durable];
}

/** The PersistentVolumeClaims that a cluster makes for a pod's generic ephemeral volumes. */
export function ephemeralPvcsOf({ metadata, spec }: Pod): PersistentVolumeClaim[] {
  return (spec?.volumes ?? []).flatMap(({ name, ephemeral }) =>
    ephemeral
      ? {
          metadata: { namespace: metadata?.namespace, name: `${metadata?.name ?? ''}-${name}` },
          spec: ephemeral.volumeClaimTemplate?.spec,
        }
      : [],
  );
}

/** The PersistentVolumeClaims in the manifests, from controllers, and of running pods. Each is assumed to bind. */
export function pvcsOf(
  inventory: Inventory,
  made: readonly PersistentVolumeClaim[],
  live: readonly Pod[],
): PersistentVolumeClaim[] {
  const mounted = live
    .filter(({ status }) => status?.phase === 'Running')
    .flatMap((pod) =>
      claimNamesOf(pod).map((name) => ({ metadata: { namespace: pod.metadata?.namespace, name } })),
    );
  const usual = defaultClassOf(inventory.all('StorageClass'));
  const all: PersistentVolumeClaim[] = [...mounted, ...made, ...inventory.all('PersistentVolumeClaim')];
  return [...new Map(all.map((pvc) => [nameOf(pvc), pvc])).values()].map(({ metadata, spec, status }) => ({
    metadata,
    spec: { storageClassName: usual?.metadata?.name ?? DURABLE.storageClass, ...spec },
    status: status?.phase === 'Pending' ? undefined : status,
  }));
}
