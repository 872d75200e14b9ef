import { expiryOf, UNMOUNT_LIMIT_MS, type NodeClaim, type NodeClaimStatus } from '@ebbtide/sdk';
import type { DrainResult } from '../drain/drain';

const POLL_INTERVAL_MS = 1_000;
const DRAIN_LIMIT_MS = 600_000;
/** How long to wait before a failed drain is tried again. */
const PAUSE_MS = 300_000;

/** Whether a drain has timed out. It is then undone, whatever blocked it. */
export function isOverdue({ status: { drain } }: NodeClaim, now: number): boolean {
  if (!drain || drain.mode === 'Deadline' || drain.mode === 'Force') return false;
  return now - Date.parse(drain.since) >= DRAIN_LIMIT_MS;
}

/** The NodeClaim's status after one attempt to drain its node, and when to try again. */
export function afterDrain(
  claim: NodeClaim,
  result: DrainResult,
  now: number,
): { status: NodeClaimStatus; until?: number } {
  const { status } = claim;
  if (result.is === 'empty') return { status: { ...status, teardown: 'Started' } };
  if (result.is === 'unmounting' || status.drain?.mode === 'Force') {
    const { drain = { mode: 'IfEmpty', since: new Date(now).toISOString() } } = status;
    const { unmountingSince = new Date(now).toISOString() } = drain;
    return now - Date.parse(unmountingSince) < UNMOUNT_LIMIT_MS
      ? { status: { ...status, drain: { ...drain, unmountingSince } }, until: now + POLL_INTERVAL_MS }
      : { status: { ...status, teardown: 'Started' } };
  }
  // Most of a hibernating node's pods are gone by now, so a drain that has timed out is not undone.
  if (status.drain?.mode === 'Hibernate' && result.is === 'waiting' && isOverdue(claim, now))
    return { status: { ...status, teardown: 'Started' } };
  if (result.is === 'stopping-daemons') return { status, until: now + POLL_INTERVAL_MS };
  if (result.is === 'waiting' && !isOverdue(claim, now))
    return { status, until: Math.min(now + POLL_INTERVAL_MS, expiryOf(claim)?.at ?? Infinity) };
  // If the drain stopped only because a pod arrived, the node may be released as soon as it is idle again.
  const kept =
    result.is === 'busy'
      ? undefined
      : { reason: result.reason, until: new Date(now + PAUSE_MS).toISOString() };
  return { status: { ...status, phase: 'Running', message: undefined, drain: undefined, kept } };
}
