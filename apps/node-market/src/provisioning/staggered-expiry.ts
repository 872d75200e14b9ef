import { isLive, type NodeClaim } from '@ebbtide/sdk';

/** With a lifetime of 24 hours and up to this many nodes, expiry times are at least ten minutes apart. */
const FEWEST_SLOTS = 36;

/**
 * The latest expiry within the lifetime that is not close to another node's, so that nodes do not all expire together.
 */
export function staggeredExpiry(claims: readonly NodeClaim[], lifetimeMs: number, now: number): string {
  const taken = claims
    .filter(isLive)
    .flatMap(({ spec }) => (spec.expiresAt ? Date.parse(spec.expiresAt) : []))
    .sort((a, b) => b - a);
  // Each other node can make the expiry earlier by two gaps at most, so a node keeps at least half of its lifetime.
  const gap = Math.floor(lifetimeMs / 4 / Math.max(FEWEST_SLOTS, taken.length));
  let at = now + lifetimeMs;
  for (const other of taken) if (Math.abs(at - other) < gap) at = other - gap;
  return new Date(at).toISOString();
}
