import {
  isDeleting,
  timeOfStep,
  type ClaimPhase,
  type ComputeContract,
  type NodeClaim,
  type NodeClaimStatus,
} from '@ebbtide/sdk';
import { mergeSteps, withStep } from '../steps';

export interface Observed {
  cluster: 'in-service' | 'off' | 'going';
  contract: ComputeContract | undefined;
  /** Whether the claim still has a contract or an entry in the Infra. */
  rented: boolean;
  /** False also where it is unknown. */
  nodeReady: boolean;
  bootTimeoutMs: number;
  now: number;
}

export type NextStep =
  | { do: 'wait' }
  | { do: 'record'; status: NodeClaimStatus; until?: number }
  | { do: 'drain' }
  | { do: 'remove-node'; then: NodeClaimStatus }
  | { do: 'delete' }
  | { do: 'let-go' };

/** What to do next about one claim. */
export function nextStep(claim: NodeClaim, observed: Observed): NextStep {
  const { status } = claim;
  const { cluster, contract, now } = observed;
  const endedAt = status.endedAt ?? new Date(now).toISOString();

  if (status.teardown === 'Done') {
    if (isDeleting(claim)) return { do: 'let-go' };
    return cluster === 'going' ? { do: 'delete' } : { do: 'wait' };
  }
  if (status.teardown === 'Started') {
    if (observed.rented) return { do: 'wait' };
    const done = {
      ...status,
      phase: status.phase === 'Draining' ? 'Released' : status.phase,
      teardown: 'Done',
      endedAt,
    } as const;
    // The Nodes of a cluster that is being deleted go with its data.
    return cluster === 'going' ? { do: 'record', status: done } : { do: 'remove-node', then: done };
  }

  const progress = progressOf(status, observed);
  const end = (phase: ClaimPhase, message: string | undefined): NextStep => ({
    do: 'record',
    status: {
      ...progress,
      phase,
      message,
      teardown: 'Started',
      endedAt: phase === 'Draining' ? undefined : endedAt,
    },
  });
  if (cluster !== 'in-service')
    return end('Draining', cluster === 'off' ? 'The cluster was switched off.' : 'The cluster was deleted.');
  if (isDeleting(claim)) return end('Draining', 'The claim was deleted.');
  if (contract && isDeleting(contract)) return end('Draining', 'Its contract was deleted.');
  const { phase, message } = contract?.status ?? {};
  if (phase === 'Declined' || phase === 'Failed') return end(phase, message);
  if (phase === 'Terminated') return end(timeOfStep(progress, 'joined') ? 'Lost' : 'Failed', message);
  if (status.phase === 'Draining') return { do: 'drain' };
  if (timeOfStep(progress, 'ready')) return { do: 'record', status: progress };

  const until = Date.parse(claim.metadata.creationTimestamp) + observed.bootTimeoutMs;
  if (now < until) return { do: 'record', status: progress, until };
  return end(
    'Failed',
    `No Ready node came of it in ${observed.bootTimeoutMs / 1_000}s.${message ? ` ${message}` : ''}`,
  );
}

function progressOf(status: NodeClaimStatus, { contract, nodeReady, now }: Observed): NodeClaimStatus {
  const steps = mergeSteps(status.steps, contract?.status.steps);
  return {
    ...status,
    phase: contract?.status.receipt ? 'Running' : status.phase,
    bidder: contract?.status.winner?.bidder ?? status.bidder,
    message: contract?.status.message,
    steps: nodeReady && status.key ? withStep(steps, 'ready', now) : steps,
  };
}
