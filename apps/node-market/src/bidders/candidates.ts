import { zoneOf, type PassedOver } from '@ebbtide/sdk';
import { describeExclusion, type Exclusion } from './exclusions';

/** If every bidder is excluded, a NodeClaim waits for an exclusion that ends within this time, and otherwise fails. */
const WORTH_WAITING_MS = 120_000;

export type Candidates = { ask: string[] } | { waitUntil: number; why: string } | { nobody: string };

/** Chooses the bidders to ask for one contract's guest. */
export function candidatesFor(
  trusted: readonly string[],
  wanted: { shape: string | undefined; zone?: string; passedOver: readonly PassedOver[] },
  exclusions: readonly Exclusion[],
  now: number,
): Candidates {
  const inZone = trusted.filter((did) => !wanted.zone || zoneOf(did) === wanted.zone);
  if (wanted.zone && inZone.length === 0) return { nobody: `No trusted bidder is in zone ${wanted.zone}.` };
  const allowed = inZone.filter(
    (did) => !wanted.passedOver.some(({ bidder, kind }) => bidder === did && kind === 'refused'),
  );
  const longest = (did: string): Exclusion | undefined =>
    exclusions
      .filter(({ bidder, shape }) => bidder === did && (shape ?? wanted.shape) === wanted.shape)
      .sort((a, b) => b.until - a.until)[0];
  const ask = allowed.filter((did) => !longest(did));
  if (ask.length > 0) return { ask };
  const [first] = allowed.flatMap((did) => longest(did) ?? []).sort((a, b) => a.until - b.until);
  if (!first) return { nobody: 'No trusted bidder is left to ask. `ebb bidders` says why.' };
  const why = `Every bidder is excluded for this cluster: ${first.bidder} is ${describeExclusion(first)}.`;
  return first.until - now <= WORTH_WAITING_MS ? { waitUntil: first.until, why } : { nobody: why };
}
