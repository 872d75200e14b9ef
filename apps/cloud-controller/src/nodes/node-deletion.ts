import { isNodeReady } from '@ebbtide/controller-kit';
import { PROVIDER_PREFIX, type Instance, type InstanceSnapshot } from '@ebbtide/sdk';
import type { Node } from 'kubernetes-types/core/v1';

/** How long the creator of a Node with no provider id has to report it Ready. */
const READY_GRACE_MS = 15_000;

/** A Node is matched by its provider id, or by its name if it has none. */
export function instanceOf({ metadata, spec }: Node, { instances }: InstanceSnapshot): Instance | undefined {
  return instances.find(({ name, providerId }) =>
    spec?.providerID ? providerId === spec.providerID : name === metadata?.name,
  );
}

/**
 * The time from which to delete a Node whose guest is not in the snapshot. Undefined for another provider's Node, and
 * for a Ready Node with no provider id.
 */
export function deleteAt(node: Node, snapshot: InstanceSnapshot | undefined): number | undefined {
  const id = node.spec?.providerID;
  if (!snapshot || node.metadata?.deletionTimestamp || instanceOf(node, snapshot)) return undefined;
  if (id) return id.startsWith(PROVIDER_PREFIX) ? 0 : undefined;
  return isNodeReady(node) ? undefined : Date.parse(node.metadata?.creationTimestamp ?? '') + READY_GRACE_MS;
}
