import { timeOfStep, type NodeClaim } from '@ebbtide/sdk';

const FIRST_MS = 2_000;
const CAP_MS = 300_000;
/** A guest that dies after it has been Ready for this long does not count as a provisioning failure. */
const STABLE_AFTER_MS = 600_000;

export interface Backoff {
  /** How many NodeClaims have failed since the last one whose node became Ready and stayed healthy. */
  failures: number;
  notBefore: number;
  lastCause: string;
}

/** The back-off for a cluster whose latest NodeClaims failed. Undefined if they did not. */
export function provisionBackoff(claims: readonly NodeClaim[]): Backoff | undefined {
  const successes = claims
    .filter((claim) => !isFailure(claim))
    .map(({ status }) => timeOfStep(status, 'ready') ?? 0);
  const lastSuccess = Math.max(0, ...successes);
  const failures = claims
    .filter((claim) => isFailure(claim) && endOf(claim) > lastSuccess)
    .sort((a, b) => endOf(a) - endOf(b));
  const last = failures.at(-1);
  if (!last) return undefined;
  // NodeClaims that were created together fail together, so they double the delay only once.
  const rounds = new Set(failures.map(({ metadata }) => metadata.creationTimestamp)).size;
  return {
    failures: failures.length,
    notBefore: endOf(last) + Math.min(CAP_MS, FIRST_MS * 2 ** (rounds - 1)),
    lastCause: `${last.metadata.name} ended ${last.status.phase}. ${last.status.message ?? ''}`.trim(),
  };
}

export function isFailure(claim: NodeClaim): boolean {
  const { status } = claim;
  const died = status.phase === 'Lost' || (status.phase === 'Released' && (status.unhealthy ?? status.fault));
  if (died) return endOf(claim) - (timeOfStep(status, 'ready') ?? Infinity) < STABLE_AFTER_MS;
  return status.phase === 'Declined' || status.phase === 'Failed';
}

export function endOf({ status }: NodeClaim): number {
  return Date.parse(status.endedAt ?? '');
}
