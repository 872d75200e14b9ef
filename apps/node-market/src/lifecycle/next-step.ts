import {
  expiryOf,
  isDeleting,
  timeOfStep,
  UNMOUNT_LIMIT_MS,
  type ClaimPhase,
  type NodeClaim,
  type NodeClaimStatus,
} from '@ebbtide/sdk';
import { graceOf } from './liveness';
import { hasJoined, progressOf } from './progress';
import { isDueForReplacement } from './replacement';
import type { NextStep, Observed } from './step-types';
import { afterTeardown, duringTeardown } from './teardown';

/** Decides the next step for one NodeClaim. */
export function nextStep(claim: NodeClaim, observed: Observed): NextStep {
  switch (claim.status.teardown) {
    case undefined:
      return whileHeld(claim, observed);
    case 'Started':
      return duringTeardown(claim, observed);
    case 'Done':
      return afterTeardown(claim, observed);
  }
}

function whileHeld(claim: NodeClaim, observed: Observed): NextStep {
  const { contract, node, connectedSince, clockSkewMs = 0, now } = observed;
  const progress = progressOf(claim, observed);
  const end = (
    phase: ClaimPhase,
    message: string | undefined,
    more: Partial<NodeClaimStatus> = {},
  ): NextStep => {
    const endedAt = phase === 'Draining' ? undefined : new Date(now).toISOString();
    return { do: 'record', status: { ...progress, phase, message, teardown: 'Started', endedAt, ...more } };
  };
  const unwanted = whyUnwanted(claim, observed);
  if (unwanted) return stopPodsFirst(progress, unwanted, observed) ?? end('Draining', unwanted);
  if (contract && isDeleting(contract)) return end('Draining', 'Its contract was deleted.');
  const { phase, message } = contract?.status ?? {};
  if (phase === 'Declined' || phase === 'Failed') return end(phase, message);
  const expiry = expiryOf({ ...claim, status: progress });
  const isPastDeadline = expiry !== undefined && now >= expiry.deadline;
  if (isPastDeadline && claim.status.phase !== 'Draining' && timeOfStep(progress, 'ready') === undefined)
    return end('Failed', 'Its contract ran out before its Node was Ready.');
  if (expiry && now >= expiry.at) return end('Draining', 'Its contract expired.');
  if (phase === 'Terminated')
    return end(hasJoined({ ...claim, status: progress }) ? 'Lost' : 'Failed', message);

  const { drain } = claim.status;
  if (isPastDeadline && drain?.mode !== 'Deadline' && drain?.mode !== 'Force') {
    const why = `Its contract ends at ${new Date(expiry.at).toISOString()}, so its pods are deleted, even those that are protected from eviction.`;
    const deadline = { mode: 'Deadline', since: new Date(now).toISOString() } as const;
    return {
      do: 'record',
      status: { ...progress, phase: 'Draining', message: why, drain: deadline, kept: undefined },
    };
  }
  const grace = graceOf({ ...claim, status: progress }, node, observed);
  const until = grace ? Math.max(grace.since, connectedSince ?? 0) + grace.lengthMs + clockSkewMs : Infinity;
  // The pods of a dead guest would never finish terminating, so the drain is not continued.
  const diedDraining = grace?.phase === 'Draining' && now >= until && drain?.mode === 'Evict';
  // A Node that is not Ready can't stop its pods or flush its volumes, and may only be cut off by an outage of ours.
  const awaitsNode = grace?.phase === 'Draining' && node.state === 'not-ready' && drain?.mode === 'Hibernate';
  if (claim.status.phase === 'Draining' && !diedDraining && !awaitsNode) return { do: 'drain' };
  if (!grace) {
    const nextAt = expiry && now < expiry.replaceAt ? expiry.replaceAt : expiry?.deadline;
    const record = { do: 'record', status: progress, until: nextAt } as const;
    if (node.state !== 'ready') return record;
    if (isDueForReplacement({ ...claim, status: progress }, now))
      return node.cordon ? record : { do: 'cordon', then: record };
    // A node can stop being due for replacement, for example when a clock that was ahead is corrected.
    return node.cordon === 'ours' ? { do: 'uncordon', then: record } : record;
  }
  const nextAt = Math.min(until, expiry?.deadline ?? until);
  if (now < until)
    return awaitsNode ? { do: 'wait', until: nextAt } : { do: 'record', status: progress, until: nextAt };
  // The Node may look unhealthy only because Ebbtide itself had an outage, so check that before releasing the guest.
  if (connectedSince === undefined) return { do: 'verify-connection' };
  return end(grace.phase, grace.message, grace.phase === 'Draining' ? { unhealthy: true } : {});
}

function whyUnwanted(claim: NodeClaim, { blockedReason, cluster }: Observed): string | undefined {
  if (blockedReason) return blockedReason;
  if (cluster !== 'in-service')
    return cluster === 'off' ? 'The cluster was switched off.' : 'The cluster was deleted.';
  return isDeleting(claim) ? 'The NodeClaim was deleted.' : undefined;
}

/** Even an immediate release gives pods their termination grace periods, unless the cluster is being deleted. */
function stopPodsFirst(
  status: NodeClaimStatus,
  message: string,
  { cluster, node, now }: Observed,
): NextStep | undefined {
  if (cluster === 'deleting' || node.state !== 'ready') return undefined;
  if (status.drain?.mode === 'Force')
    return now - Date.parse(status.drain.since) < UNMOUNT_LIMIT_MS ? { do: 'drain' } : undefined;
  const drain = { mode: 'Force', since: new Date(now).toISOString() } as const;
  return { do: 'record', status: { ...status, phase: 'Draining', message, drain, kept: undefined } };
}
