import { nameOf } from '@ebbtide/planner';
import type { PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1';
import { DEFAULT_CLASS } from './fields';
import type { Inventory } from './inventory';

/** The claims that are written, those that StatefulSets make, and those that running pods must have. Each is taken to bind. */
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
      spec: { storageClassName: usual?.metadata?.name, ...spec },
      status: status?.phase === 'Pending' ? undefined : status,
    }),
  );
}
