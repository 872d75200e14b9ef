import { timeOfStep, type NodeClaim } from '@ebbtide/sdk';
import { isFailure } from '../nodeclaims/backoff';

const REMEMBERED = 20;
/** The join time assumed for a bidder that has never provided a Ready node. */
const UNKNOWN_JOIN_MS = 60_000;
/** The delay that one failed node is assumed to cause. */
const FAILURE_MS = 600_000;

/** How one of a bidder's nodes turned out. It failed unless it has `joinMs`. */
export interface Outcome {
  bidder: string;
  at: number;
  joinMs?: number;
}

export interface TrackRecord {
  /** How many of its recent nodes became Ready and did not fail. */
  stayed: number;
  failed: number;
  /** The median time from the accept until the Node was Ready. */
  joinMs?: number;
}

export function outcomesOf(claim: NodeClaim): Outcome[] {
  const { bidder, passedOver = [] } = claim.status;
  const at = Date.parse(claim.metadata.creationTimestamp);
  const refusers = passedOver
    .filter(({ kind }) => kind === 'refused')
    .map((each) => ({ bidder: each.bidder, at }));
  if (!bidder || refusers.some((each) => each.bidder === bidder)) return refusers;
  if (isFailure(claim)) return [...refusers, { bidder, at }];
  const joinMs = (timeOfStep(claim.status, 'ready') ?? NaN) - (timeOfStep(claim.status, 'accept') ?? NaN);
  return joinMs >= 0 && !claim.spec.adopts ? [...refusers, { bidder, at, joinMs }] : refusers;
}

export function trackRecord(outcomes: readonly Outcome[]): TrackRecord {
  const recent = outcomes.toSorted((a, b) => b.at - a.at).slice(0, REMEMBERED);
  const times = recent.flatMap(({ joinMs }) => joinMs ?? []).sort((a, b) => a - b);
  return { stayed: times.length, failed: recent.length - times.length, joinMs: times[times.length >> 1] };
}

/**
 * The expected wait for a healthy node. Two extra successes are assumed, so that one failure does not rule out a new
 * bidder.
 */
export function expectedWaitMs({ stayed, failed, joinMs = UNKNOWN_JOIN_MS }: TrackRecord): number {
  return joinMs + (FAILURE_MS * failed) / (stayed + 2);
}
