import type { KubeObject } from '@ebbtide/sdk';
import type { OwnerReference } from 'kubernetes-types/meta/v1';

export function controllerOf({
  metadata,
}: {
  metadata?: { ownerReferences?: OwnerReference[] };
}): OwnerReference | undefined {
  const owners = metadata?.ownerReferences;
  return Array.isArray(owners) ? owners.find((owner) => owner?.controller) : undefined;
}

export function namespaceOf({ metadata }: KubeObject): string {
  return metadata?.namespace ?? 'default';
}

/** NaN for an object that the API server has not stored. */
export function createdAt({ metadata }: KubeObject): number {
  return Date.parse(metadata?.creationTimestamp ?? '');
}

export function nameOf(object: KubeObject): string {
  return `${namespaceOf(object)}/${object.metadata?.name ?? ''}`;
}
