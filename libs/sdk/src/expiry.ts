import type { NodeClaim } from './resources/node-claim';

/** The stages at the end of a node's contract, in milliseconds since the epoch. */
export interface Expiry {
  /** From this time on, the node is due for replacement, and may have to wait for other nodes' replacements. */
  replaceAt: number;
  /** From this time on, a replacement is rented even if the node's pods may not be evicted yet. */
  lastCall: number;
  /** From this time on, the node is drained regardless of anything that blocks eviction. */
  deadline: number;
  at: number;
}

const MINUTE_MS = 60_000;

/** Undefined until the NodeClaim has a receipt. For a short contract, the stages are shortened in proportion. */
export function expiryOf({ metadata, status }: Pick<NodeClaim, 'metadata' | 'status'>): Expiry | undefined {
  if (!status.nodeExpiry) return undefined;
  const at = status.nodeExpiry * 1_000;
  const lifetime = Math.max(0, at - Date.parse(metadata.creationTimestamp));
  const before = (minutes: number, share: number): number =>
    at - Math.min(minutes * MINUTE_MS, lifetime * share);
  return { replaceAt: before(60, 1 / 2), lastCall: before(15, 1 / 3), deadline: before(5, 1 / 6), at };
}
