import {
  isDeleting,
  timeOfStep,
  type ClaimPhase,
  type ComputeContract,
  type NodeClaim,
  type NodeClaimStatus,
} from '@ebbtide/sdk';
import { mergeSteps, withStep } from '../steps';
import { graceOf, type Graces, type NodeView } from './health';

export interface Observed extends Graces {
  cluster: 'in-service' | 'off' | 'going';
  contract: ComputeContract | undefined;
  /** Whether the claim still has a contract or an entry in the Infra. */
  rented: boolean;
  node: NodeView;
  /** Since when our own path to the cluster's nodes has been up. Undefined until it has been checked. */
  pathUpSince?: number;
  releaseTimeoutMs: number;
  now: number;
}

export type NextStep =
  | { do: 'wait'; until?: number }
  | { do: 'record'; status: NodeClaimStatus; until?: number }
  | { do: 'check-path' }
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
  const { cluster, contract, node, pathUpSince, now } = observed;
  const progress = progressOf(claim.status, observed);
  const end = (
    phase: ClaimPhase,
    message: string | undefined,
    more: Partial<NodeClaimStatus> = {},
  ): NextStep => {
    const endedAt = phase === 'Draining' ? undefined : new Date(now).toISOString();
    return { do: 'record', status: { ...progress, phase, message, teardown: 'Started', endedAt, ...more } };
  };
  if (cluster !== 'in-service')
    return end('Draining', cluster === 'off' ? 'The cluster was switched off.' : 'The cluster was deleted.');
  if (isDeleting(claim)) return end('Draining', 'The claim was deleted.');
  if (contract && isDeleting(contract)) return end('Draining', 'Its contract was deleted.');
  const { phase, message } = contract?.status ?? {};
  if (phase === 'Declined' || phase === 'Failed') return end(phase, message);
  if (phase === 'Terminated') return end(timeOfStep(progress, 'joined') ? 'Lost' : 'Failed', message);
  if (claim.status.phase === 'Draining') return { do: 'drain' };

  const grace = graceOf({ ...claim, status: progress }, node, observed);
  if (!grace) return { do: 'record', status: progress };
  const until = Math.max(grace.since, pathUpSince ?? 0) + grace.lengthMs;
  if (now < until) return { do: 'record', status: progress, until };
  // A guest is not given up for what may be our own outage.
  if (progress.phase === 'Running' && pathUpSince === undefined) return { do: 'check-path' };
  return end(grace.phase, grace.message, grace.phase === 'Draining' ? { unhealthy: true } : {});
}

function duringTeardown(
  { status }: NodeClaim,
  { cluster, contract, rented, releaseTimeoutMs, now }: Observed,
): NextStep {
  if (rented) {
    const asked = contract?.metadata.deletionTimestamp;
    if (!asked || status.releaseOverdue) return { do: 'wait' };
    const until = Date.parse(asked) + releaseTimeoutMs;
    return now < until
      ? { do: 'wait', until }
      : { do: 'record', status: { ...status, releaseOverdue: true } };
  }
  const phase = status.phase === 'Draining' ? 'Released' : status.phase;
  const endedAt = status.endedAt ?? new Date(now).toISOString();
  const done = { ...status, phase, teardown: 'Done', releaseOverdue: undefined, endedAt } as const;
  // The Nodes of a cluster that is being deleted go with its data.
  return cluster === 'going' ? { do: 'record', status: done } : { do: 'remove-node', then: done };
}

function afterTeardown(claim: NodeClaim, { cluster, node }: Observed): NextStep {
  if (isDeleting(claim)) return { do: 'let-go' };
  if (cluster === 'going') return { do: 'delete' };
  const cameBack = node.state === 'ready' || node.state === 'not-ready';
  return cameBack ? { do: 'remove-node', then: claim.status } : { do: 'wait' };
}

function progressOf(status: NodeClaimStatus, { contract, node, now }: Observed): NodeClaimStatus {
  const { vm, rfp, winner, accept, receipt } = contract?.status ?? {};
  const records = [vm, rfp, winner?.bid, accept, receipt].flatMap((ref) => ref?.uri ?? []);
  const steps = mergeSteps(status.steps, contract?.status.steps);
  return {
    ...status,
    phase: receipt ? 'Running' : status.phase,
    bidder: (winner ?? contract?.status.refusals?.at(-1))?.bidder ?? status.bidder,
    records: records.length > 0 ? records : status.records,
    message: contract?.status.message,
    steps: node.state === 'ready' && status.key ? withStep(steps, 'ready', now) : steps,
  };
}
