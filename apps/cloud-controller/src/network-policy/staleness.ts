import { resourceVersionOf } from '@ebbtide/controller-kit';
import type { KubeObject } from '@ebbtide/sdk';

/** Whether an informer's cache is missing a creation, a change or a deletion that a fresh list shows. */
export function lagsBehind(
  cached: readonly KubeObject[],
  listed: { items: readonly KubeObject[]; resourceVersion: string },
): boolean {
  const cachedVersions = new Map(cached.map((object) => [object.metadata?.uid, resourceVersionOf(object)]));
  const listedUids = new Set(listed.items.map(({ metadata }) => metadata?.uid));
  const isNewer = (object: KubeObject): boolean =>
    resourceVersionOf(object) > (cachedVersions.get(object.metadata?.uid) ?? 0n);
  const isDeleted = (object: KubeObject): boolean =>
    !listedUids.has(object.metadata?.uid) && resourceVersionOf(object) <= BigInt(listed.resourceVersion);
  return listed.items.some(isNewer) || cached.some(isDeleted);
}
