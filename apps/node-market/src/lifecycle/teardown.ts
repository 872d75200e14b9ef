import { isDeleting, type NodeClaim } from '@ebbtide/sdk';
import type { NodeView } from '../nodeclaims/node-observer';
import type { NextStep, Observed } from './step-types';

/** Waits until the bidder has confirmed the release, or the release has timed out, and then removes the Node. */
export function duringTeardown(
  { status }: NodeClaim,
  { cluster, contract, rented, node, releaseTimeoutMs, now }: Observed,
): NextStep {
  if (rented) {
    if (status.phase === 'Lost' && isPresent(node) && cluster !== 'deleting')
      return { do: 'remove-node', then: status };
    const asked = contract?.metadata.deletionTimestamp;
    if (!asked) return { do: 'wait' };
    const until = Date.parse(asked) + releaseTimeoutMs;
    if (now < until) return { do: 'wait', until };
  }
  // After the time-out the teardown finishes, and the contract keeps retrying the release. A bidder that has
  // disappeared must not keep the cluster's pods bound, or count against its node limit.
  const phase = status.phase === 'Draining' ? 'Released' : status.phase;
  const endedAt = status.endedAt ?? new Date(now).toISOString();
  const done = { ...status, phase, teardown: 'Done', releaseOverdue: rented || undefined, endedAt } as const;
  // The Nodes of a cluster that is being deleted are deleted with its data. A cluster that is switched off may be
  // unable to start, so its Node is removed when it next runs.
  const leavesNode = cluster === 'deleting' || (cluster === 'off' && node.state === 'unknown');
  return leavesNode ? { do: 'record', status: done } : { do: 'remove-node', then: done };
}

export function afterTeardown(claim: NodeClaim, { cluster, node, rented }: Observed): NextStep {
  if (isDeleting(claim)) return { do: 'remove-finalizer' };
  if (cluster === 'deleting') return { do: 'delete' };
  if (claim.status.releaseOverdue && !rented)
    return { do: 'record', status: { ...claim.status, releaseOverdue: undefined } };
  return isPresent(node) ? { do: 'remove-node', then: claim.status } : { do: 'wait' };
}

function isPresent({ state }: NodeView): boolean {
  return state === 'ready' || state === 'not-ready';
}
