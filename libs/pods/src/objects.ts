import type { KubeObject } from '@ebbtide/sdk';
import type { ObjectMeta, OwnerReference } from 'kubernetes-types/meta/v1';

export function controllerOf({ metadata }: { metadata?: ObjectMeta }): OwnerReference | undefined {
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

type Condition = { type: string; status: string; reason?: string; message?: string };

export interface Conditioned {
  status?: { conditions?: Condition[] };
}

/** An object's condition of this type, if it has the wanted status. A malformed list counts as empty. */
export function findCondition({ status }: Conditioned, type: string, wanted = 'True'): Condition | undefined {
  const conditions = Array.isArray(status?.conditions) ? status.conditions : [];
  return conditions.find((each) => each?.type === type && each.status === wanted);
}
