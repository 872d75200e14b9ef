import type { NodeClaim } from '@ebbtide/sdk';
import { endOf } from '../nodeclaims/backoff';

const FAILURE_EXCLUSION_MS = 120_000;
const UNDERSIZED_EXCLUSION_MS = 86_400_000;

/** Why one cluster does not ask a bidder for bids. */
export interface Exclusion {
  bidder: string;
  /** If set, the exclusion applies only to this shape. */
  shape?: string;
  /** Infinity if the exclusion lasts until its cause is gone. */
  until: number;
  reason: string;
}

/** The exclusions that follow from a cluster's NodeClaims and are still in force. */
export function exclusionsOf(claims: readonly NodeClaim[], now: number): Exclusion[] {
  return claims.flatMap(causedBy).filter(({ until }) => until > now);
}

function causedBy(claim: NodeClaim): Exclusion[] {
  const { name } = claim.metadata;
  const { bidder, phase, undersized, unsupportedArchitecture, releaseOverdue } = claim.status;
  if (!bidder) return [];
  const found: Exclusion[] = [];
  if (phase === 'Failed' || phase === 'Lost')
    found.push({ bidder, until: endOf(claim) + FAILURE_EXCLUSION_MS, reason: `${name} ended ${phase}` });
  if (undersized) {
    const shape = claim.spec.shape.name;
    const reason = `it delivered less than a ${shape} for ${name}`;
    found.push({ bidder, shape, until: endOf(claim) + UNDERSIZED_EXCLUSION_MS, reason });
  }
  if (unsupportedArchitecture) {
    const reason = `its guest for ${name} was ${unsupportedArchitecture}, for which there is no node bundle`;
    found.push({ bidder, until: Infinity, reason });
  }
  // Without this, a bidder that never confirms a release would accumulate guests.
  if (releaseOverdue)
    found.push({ bidder, until: Infinity, reason: `it has not confirmed the release of ${name}` });
  return found;
}

export function describeExclusion({ shape, until, reason }: Exclusion): string {
  const time = until === Infinity ? '' : ` until ${new Date(until).toISOString()}`;
  return `excluded${shape ? ' for that shape' : ''}${time}, because ${reason}`;
}
