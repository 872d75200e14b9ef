import {
  expiryOf,
  isDeleting,
  timeOfStep,
  UNMOUNT_LIMIT_MS,
  type ClaimPhase,
  type ComputeContract,
  type NodeClaim,
  type NodeClaimStatus,
} from '@ebbtide/sdk';
import { mergeSteps, withStep } from '../steps';
import { graceOf, type Graces, type NodeView } from './health';
import { isDue } from './replacement';

export interface Observed extends Graces {
  cluster: 'in-service' | 'off' | 'going';
  /** Why its owner may hold no node, if so. */
  barred?: string;
  contract: ComputeContract | undefined;
  /** Whether the claim still has a contract or an entry in the Infra. */
  rented: boolean;
  node: NodeView;
  /** Since when our own path to the cluster's nodes has been up. Undefined until it has been checked. */
  pathUpSince?: number;
  /** How far our clock is ahead of the gateway's, once the path has been checked. Others' stamps seem that much older. */
  aheadMs?: number;
  releaseTimeoutMs: number;
  now: number;
}

export type NextStep =
  | { do: 'wait'; until?: number }
  | { do: 'record'; status: NodeClaimStatus; until?: number }
  | { do: 'check-path' }
  | { do: 'cordon' | 'uncordon'; then: NextStep }
  | { do: 'drain' }
  | { do: 'remove-node'; then: NodeClaimStatus }
  | { do: 'delete' }
  | { do: 'let-go' };

/** What to do next about one claim. */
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
  const { contract, node, pathUpSince, aheadMs = 0, now } = observed;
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
  if (
    expiry &&
    now >= expiry.deadline &&
    claim.status.phase !== 'Draining' &&
    timeOfStep(progress, 'ready') === undefined
  )
    return end('Failed', 'Its contract ran out before its Node was Ready.');
  if (expiry && now >= expiry.at) return end('Draining', 'Its contract expired.');
  if (phase === 'Terminated')
    return end(hasJoined({ ...claim, status: progress }) ? 'Lost' : 'Failed', message);

  const { drain } = claim.status;
  if (expiry && now >= expiry.deadline && drain?.mode !== 'Deadline' && drain?.mode !== 'Force') {
    const why = `Its contract ends at ${new Date(expiry.at).toISOString()}, so its pods are deleted, whatever would keep them.`;
    const deadline = { mode: 'Deadline', since: new Date(now).toISOString() } as const;
    return {
      do: 'record',
      status: { ...progress, phase: 'Draining', message: why, drain: deadline, kept: undefined },
    };
  }
  const grace = graceOf({ ...claim, status: progress }, node, observed);
  const until = grace ? Math.max(grace.since, pathUpSince ?? 0) + grace.lengthMs + aheadMs : Infinity;
  // The pods of a guest that has died would never finish ending.
  const diedDraining = grace?.phase === 'Draining' && now >= until && drain?.mode === 'Evict';
  if (claim.status.phase === 'Draining' && !diedDraining) return { do: 'drain' };
  if (!grace) {
    const nextAt = expiry && now < expiry.replaceAt ? expiry.replaceAt : expiry?.deadline;
    const record = { do: 'record', status: progress, until: nextAt } as const;
    if (node.state !== 'ready') return record;
    if (isDue({ ...claim, status: progress }, now))
      return node.cordon ? record : { do: 'cordon', then: record };
    // As after a clock that was ahead has been set right.
    return node.cordon === 'ours' ? { do: 'uncordon', then: record } : record;
  }
  if (now < until)
    return { do: 'record', status: progress, until: Math.min(until, expiry?.deadline ?? until) };
  // A guest is not given up for what may be our own outage.
  if (pathUpSince === undefined) return { do: 'check-path' };
  return end(grace.phase, grace.message, grace.phase === 'Draining' ? { unhealthy: true } : {});
}

function whyUnwanted(claim: NodeClaim, { barred, cluster }: Observed): string | undefined {
  if (barred) return barred;
  if (cluster !== 'in-service')
    return cluster === 'off' ? 'The cluster was switched off.' : 'The cluster was deleted.';
  return isDeleting(claim) ? 'The claim was deleted.' : undefined;
}

/** A node that goes at once still gives its pods their grace periods, unless their cluster is being erased. */
function stopPodsFirst(
  status: NodeClaimStatus,
  message: string,
  { cluster, node, now }: Observed,
): NextStep | undefined {
  if (cluster === 'going' || node.state !== 'ready') return undefined;
  if (status.drain?.mode === 'Force')
    return now - Date.parse(status.drain.since) < UNMOUNT_LIMIT_MS ? { do: 'drain' } : undefined;
  const drain = { mode: 'Force', since: new Date(now).toISOString() } as const;
  return { do: 'record', status: { ...status, phase: 'Draining', message, drain, kept: undefined } };
}

function duringTeardown(
  { status }: NodeClaim,
  { cluster, contract, rented, node, releaseTimeoutMs, now }: Observed,
): NextStep {
  if (rented) {
    if (status.phase === 'Lost' && isPresent(node) && cluster !== 'going')
      return { do: 'remove-node', then: status };
    const asked = contract?.metadata.deletionTimestamp;
    if (!asked) return { do: 'wait' };
    const until = Date.parse(asked) + releaseTimeoutMs;
    if (now < until) return { do: 'wait', until };
  }
  // Past the time-out the contract goes on by itself: a bidder that has vanished must not hold the tenant's pods or its cap.
  const phase = status.phase === 'Draining' ? 'Released' : status.phase;
  const endedAt = status.endedAt ?? new Date(now).toISOString();
  const done = { ...status, phase, teardown: 'Done', releaseOverdue: rented || undefined, endedAt } as const;
  // The Nodes of a cluster that is being deleted go with its data. One that is off may be unable to start,
  // and loses its Node when it next runs.
  const leavesNode = cluster === 'going' || (cluster === 'off' && node.state === 'unknown');
  return leavesNode ? { do: 'record', status: done } : { do: 'remove-node', then: done };
}

function afterTeardown(claim: NodeClaim, { cluster, node, rented }: Observed): NextStep {
  if (isDeleting(claim)) return { do: 'let-go' };
  if (cluster === 'going') return { do: 'delete' };
  if (claim.status.releaseOverdue && !rented)
    return { do: 'record', status: { ...claim.status, releaseOverdue: undefined } };
  return isPresent(node) ? { do: 'remove-node', then: claim.status } : { do: 'wait' };
}

function isPresent({ state }: NodeView): boolean {
  return state === 'ready' || state === 'not-ready';
}

/** Whether its guest got the certificates with which a Node can be made. */
export function hasJoined({ spec, status }: NodeClaim): boolean {
  return timeOfStep(status, 'joined') !== undefined || spec.adopts !== undefined;
}

function progressOf(claim: NodeClaim, { contract, node, now }: Observed): NodeClaimStatus {
  const { status } = claim;
  // A contract that was made anew has yet to catch up with what the claim remembers.
  const behind =
    (contract?.status.phase ?? 'Requesting') === 'Requesting' ||
    (status.nodeExpiry !== undefined && !contract?.status.receipt);
  if (status.winner && behind) return status;
  const { vm, rfp, winner, accept, receipt, passedOver, expiresAt } = contract?.status ?? {};
  const records = [vm, rfp, winner?.bid, accept, receipt].flatMap((ref) => ref?.uri ?? []);
  const steps = mergeSteps(status.steps, contract?.status.steps);
  const ready = node.state === 'ready' && hasJoined(claim);
  return {
    ...status,
    phase: receipt && status.phase === 'Pending' ? 'Running' : status.phase,
    winner,
    // A bidder is answerable only once it has been sent the accept.
    bidder:
      ((accept && winner) ?? passedOver?.findLast(({ kind }) => kind === 'refused'))?.bidder ?? status.bidder,
    passedOver: passedOver?.length ? passedOver : undefined,
    nodeExpiry: receipt && (expiresAt ? Math.floor(Date.parse(expiresAt) / 1_000) : 0),
    records: records.length > 0 ? records : status.records,
    message: contract?.status.message,
    steps: ready ? withStep(steps, 'ready', now) : steps,
    agentLog: ready ? undefined : status.agentLog,
  };
}
