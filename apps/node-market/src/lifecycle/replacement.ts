import type { Disruption } from '@ebbtide/controller-kit';
import { expiryOf, type NodeClaim } from '@ebbtide/sdk';

/** A node that is due for replacement takes no new pod. */
export function isDueForReplacement(claim: Pick<NodeClaim, 'metadata' | 'status'>, now: number): boolean {
  return claim.status.fault !== undefined || now >= (expiryOf(claim)?.replaceAt ?? Infinity);
}

/** What the pods that end with a claim's node are told. */
export function disruptionOf({ metadata, status }: Pick<NodeClaim, 'metadata' | 'status'>): Disruption {
  const isLost = status.phase === 'Lost' || status.unhealthy === true;
  return {
    reason: isLost ? 'NodeLost' : status.drain?.mode === 'Deadline' ? 'NodeExpired' : 'NodeReleased',
    message:
      `Node ${metadata.name} ${isLost ? 'was lost' : 'is being released'}. ${status.message ?? ''}`.trim(),
  };
}
