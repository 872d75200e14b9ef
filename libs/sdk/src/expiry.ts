import type { NodeClaim } from './resources/node-claim';

/** The last stretch of a node's life, in milliseconds since the epoch. */
export interface Expiry {
  /** From here on it is replaced, when its turn comes. */
  replaceAt: number;
  /** From here on its replacement is rented even if its pods may not be moved yet. */
  lastCall: number;
  /** From here on nothing keeps it. */
  deadline: number;
  at: number;
}

const MINUTE_MS = 60_000;

/** Undefined until the claim has a receipt. A short life has its stretches in proportion. */
export function expiryOf({ metadata, status }: Pick<NodeClaim, 'metadata' | 'status'>): Expiry | undefined {
  if (!status.nodeExpiry) return undefined;
  const at = status.nodeExpiry * 1_000;
  const lifetime = Math.max(0, at - Date.parse(metadata.creationTimestamp));
  const before = (minutes: number, share: number): number =>
    at - Math.min(minutes * MINUTE_MS, lifetime * share);
  return { replaceAt: before(60, 1 / 2), lastCall: before(15, 1 / 3), deadline: before(5, 1 / 6), at };
}
