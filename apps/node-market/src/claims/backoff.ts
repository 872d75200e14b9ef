import { timeOfStep, type NodeClaim } from '@ebbtide/sdk';

const FIRST_MS = 2_000;
const CAP_MS = 300_000;
/** A guest that was lost after this long was no failure to provision. */
const SETTLED_MS = 600_000;

/** The time before which a cluster rents nothing more, because its last claims came to nothing. */
export function provisionNotBefore(claims: readonly NodeClaim[]): number {
  const successes = claims
    .filter((claim) => !isFailure(claim))
    .map(({ status }) => timeOfStep(status, 'ready') ?? 0);
  const lastSuccess = Math.max(0, ...successes);
  const failures = claims.filter((claim) => isFailure(claim) && endOf(claim) > lastSuccess);
  if (failures.length === 0) return 0;
  // Claims that were made together fail together, and count once.
  const rounds = new Set(failures.map(({ metadata }) => metadata.creationTimestamp)).size;
  return Math.max(...failures.map(endOf)) + Math.min(CAP_MS, FIRST_MS * 2 ** (rounds - 1));
}

function isFailure(claim: NodeClaim): boolean {
  const { status } = claim;
  if (status.phase === 'Lost') return endOf(claim) - (timeOfStep(status, 'ready') ?? Infinity) < SETTLED_MS;
  return status.phase === 'Declined' || status.phase === 'Failed';
}

function endOf({ status }: NodeClaim): number {
  return Date.parse(status.endedAt ?? '');
}
