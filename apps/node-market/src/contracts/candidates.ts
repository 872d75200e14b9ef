import type { ComputeContractStatus, NodeClaim } from '@ebbtide/sdk';
import { endOf } from '../claims/backoff';

const EXCLUSION_MS = 120_000;

export type Candidates = { ask: string[] } | { waitUntil: number; why: string } | { nobody: string };

/** Whom to ask for one contract's guest. `claims` are those of its cluster. */
export function candidatesFor(
  { bidders, deniedBidders }: { bidders: readonly string[]; deniedBidders: readonly string[] },
  { refusals = [] }: Pick<ComputeContractStatus, 'refusals'>,
  claims: readonly NodeClaim[],
  now: number,
): Candidates {
  const allowed = bidders.filter(
    (did) => !deniedBidders.includes(did) && !refusals.some(({ bidder }) => bidder === did),
  );
  if (allowed.length === 0)
    return { nobody: 'No bidder is left to ask. The operator lists them in EBBTIDE_MARKET_BIDDER_DIDS.' };
  const setbacks = claims.filter(({ status }) => status.phase === 'Failed' || status.phase === 'Lost');
  const excludedUntil = (did: string): number =>
    Math.max(
      0,
      ...setbacks.filter(({ status }) => status.bidder === did).map((claim) => endOf(claim) + EXCLUSION_MS),
    );
  const ask = allowed.filter((did) => excludedUntil(did) <= now);
  if (ask.length > 0) return { ask };
  const waitUntil = Math.min(...allowed.map(excludedUntil));
  return {
    waitUntil,
    why: `Every bidder has just failed this cluster. One is asked again at ${new Date(waitUntil).toISOString()}.`,
  };
}
