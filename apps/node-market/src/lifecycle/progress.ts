import { timeOfStep, type NodeClaim, type NodeClaimStatus } from '@ebbtide/sdk';
import { mergeSteps, withStep } from '../steps';
import type { Observed } from './step-types';

/** Whether the guest was given the certificates with which it can register a Node. */
export function hasJoined({ spec, status }: NodeClaim): boolean {
  return timeOfStep(status, 'joined') !== undefined || spec.adopts !== undefined;
}

/** The NodeClaim's status, brought up to date with its contract and its Node. */
export function progressOf(claim: NodeClaim, { contract, node, now }: Observed): NodeClaimStatus {
  const { status } = claim;
  // A contract that was recreated may know less than the NodeClaim has already recorded.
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
    // A failure counts against a bidder only once it has been sent the accept.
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
