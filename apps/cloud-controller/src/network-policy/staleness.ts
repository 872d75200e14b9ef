import { resourceVersionOf } from '@ebbtide/controller-kit';
import type { KubeObject } from '@ebbtide/sdk';

/** Whether an informer's cache is missing a creation, a change or a deletion that a fresh list shows. */
export function lagsBehind(
  watched: readonly KubeObject[],
  listed: { items: readonly KubeObject[]; resourceVersion: string },
): boolean {
  const watchedVersions = new Map(watched.map((object) => [object.metadata?.uid, resourceVersionOf(object)]));
  const listedUids = new Set(listed.items.map(({ metadata }) => metadata?.uid));
  return (
    listed.items.some(
      (object) => (watchedVersions.get(object.metadata?.uid) ?? 0n) < resourceVersionOf(object),
    ) ||
    watched.some(
      (object) =>
        !listedUids.has(object.metadata?.uid) && resourceVersionOf(object) <= BigInt(listed.resourceVersion),
    )
  );
}
