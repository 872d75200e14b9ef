import type { Disruption } from '@ebbtide/controller-kit';
import { expiryOf, type NodeClaim } from '@ebbtide/sdk';

/** Whether a node is faulty or close to its expiry. Such a node is cordoned. */
export function isDueForReplacement(claim: Pick<NodeClaim, 'metadata' | 'status'>, now: number): boolean {
  return claim.status.fault !== undefined || now >= (expiryOf(claim)?.replaceAt ?? Infinity);
}

/** The DisruptionTarget condition for the pods that end with this node. */
export function disruptionOf(
  { metadata, status }: Pick<NodeClaim, 'metadata' | 'status'>,
  now: string,
): Disruption {
  const isLost = status.phase === 'Lost' || status.unhealthy === true;
  return {
    reason: isLost ? 'NodeLost' : status.drain?.mode === 'Deadline' ? 'NodeExpired' : 'NodeReleased',
    message:
      `Node ${metadata.name} ${isLost ? 'was lost' : 'is being released'}. ${status.message ?? ''}`.trim(),
    lastTransitionTime: now,
  };
}
