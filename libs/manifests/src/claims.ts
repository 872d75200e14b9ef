import { nameOf } from '@ebbtide/pods';
import { DURABLE } from '@ebbtide/sdk';
import type { PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import { DEFAULT_CLASS } from './fields';
import type { Inventory } from './inventory';

/** Those that are written, and the durable one that every cluster has. */
export function storageClassesOf(inventory: Inventory): StorageClass[] {
  const durable = { metadata: { name: DURABLE.storageClass }, provisioner: DURABLE.driver };
  const written = inventory.all('StorageClass');
  return written.some(({ metadata }) => metadata?.name === DURABLE.storageClass)
    ? written
    : [...written, durable];
}

/** The PersistentVolumeClaims that a cluster makes for a pod's generic ephemeral volumes. */
export function ephemeralClaimsOf({ metadata, spec }: Pod): PersistentVolumeClaim[] {
  return (spec?.volumes ?? []).flatMap(({ name, ephemeral }) =>
    ephemeral
      ? {
          metadata: { namespace: metadata?.namespace, name: `${metadata?.name ?? ''}-${name}` },
          spec: ephemeral.volumeClaimTemplate?.spec,
        }
      : [],
  );
}

/** The claims that are written, those that controllers make, and those that running pods must have. Each is taken to bind. */
export function claimsOf(
  inventory: Inventory,
  made: readonly PersistentVolumeClaim[],
  live: readonly Pod[],
): PersistentVolumeClaim[] {
  const mounted = live
    .filter(({ status }) => status?.phase === 'Running')
    .flatMap(({ metadata, spec }) =>
      (spec?.volumes ?? []).flatMap(({ persistentVolumeClaim: claim }) =>
        claim ? { metadata: { namespace: metadata?.namespace, name: claim.claimName } } : [],
      ),
    );
  const usual = inventory
    .all('StorageClass')
    .find(({ metadata }) => metadata?.annotations?.[DEFAULT_CLASS] === 'true');
  const all: PersistentVolumeClaim[] = [...mounted, ...made, ...inventory.all('PersistentVolumeClaim')];
  return [...new Map(all.map((claim) => [nameOf(claim), claim])).values()].map(
    ({ metadata, spec, status }) => ({
      metadata,
      spec: { storageClassName: usual?.metadata?.name ?? DURABLE.storageClass, ...spec },
      status: status?.phase === 'Pending' ? undefined : status,
    }),
  );
}
