import { isLive, type NodeClaim } from '@ebbtide/sdk';

/** With 24 hours and up to this many nodes, expiries lie ten minutes apart. */
const FEWEST_SLOTS = 36;

/** The latest expiry within the lifetime that keeps its distance from those of the cluster's live claims. */
export function staggeredExpiry(claims: readonly NodeClaim[], lifetimeMs: number, now: number): string {
  const taken = claims
    .filter(isLive)
    .flatMap(({ spec }) => (spec.expiresAt ? Date.parse(spec.expiresAt) : []))
    .sort((a, b) => b - a);
  // Each neighbour can cost two gaps, so a node keeps at least half its lifetime.
  const gap = Math.floor(lifetimeMs / 4 / Math.max(FEWEST_SLOTS, taken.length));
  let at = now + lifetimeMs;
  for (const other of taken) if (Math.abs(at - other) < gap) at = other - gap;
  return new Date(at).toISOString();
}
