import { lastSequence, type NodeClaim } from '@ebbtide/sdk';
import { endOf } from './backoff';
import { highestNumber, numberOf } from './numbering';

const KEPT_COUNT = 100;
const KEPT_MS = 7 * 86_400_000;

/** Which of a cluster's ended NodeClaims to delete now, and when the next one will be old enough. */
export function prune(claims: readonly NodeClaim[], now: number): { remove: NodeClaim[]; next?: number } {
  const [sequence, number] = [lastSequence(claims), highestNumber(claims)];
  // The NodeClaims that exclude their bidder without a time limit are kept.
  const ended = claims
    .filter(
      ({ status }) => status.teardown === 'Done' && !status.releaseOverdue && !status.unsupportedArchitecture,
    )
    .sort((a, b) => endOf(b) - endOf(a));
  // Keep the NodeClaims with the highest sequence and the highest name, because the next ones are numbered from them.
  const mayGo = (claim: NodeClaim): boolean => claim.spec.sequence !== sequence && numberOf(claim) !== number;
  const remove = ended.filter(
    (claim, rank) => mayGo(claim) && (rank >= KEPT_COUNT || endOf(claim) + KEPT_MS <= now),
  );
  const oldest = ended.findLast((claim) => mayGo(claim) && !remove.includes(claim));
  return { remove, next: oldest && endOf(oldest) + KEPT_MS };
}
