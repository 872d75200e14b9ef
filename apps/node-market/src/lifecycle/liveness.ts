import { timeOfStep, waitingFor, type NodeClaim } from '@ebbtide/sdk';
import type { NodeView } from '../nodeclaims/node-observer';

export interface Graces {
  bootTimeoutMs: number;
  joinGraceMs: number;
  lossGraceMs: number;
}

export interface Grace {
  since: number;
  lengthMs: number;
  /** The NodeClaim's phase and message once the grace period is over. */
  phase: 'Failed' | 'Draining';
  message: string;
}

/** The grace period that is running for a NodeClaim whose Node has not registered or is not Ready, if there is one. */
export function graceOf(
  { metadata, spec, status }: Pick<NodeClaim, 'metadata' | 'spec' | 'status'>,
  node: NodeView,
  graces: Graces,
): Grace | undefined {
  const seconds = (ms: number): string => `${ms / 1_000}s`;
  const [joinedAt, readyAt] = [timeOfStep(status, 'joined'), timeOfStep(status, 'ready')];
  const { agentFailure } = status;
  // An earlier failure is one that the agent has recovered from.
  const isFailing = agentFailure && Date.parse(agentFailure.at) >= ('since' in node ? node.since : 0);
  const failure = isFailing ? ` Its agent failed: ${agentFailure.message}` : '';
  // A condition's time comes from the guest's clock, so a grace period starts no earlier than a time that we recorded.
  if (readyAt !== undefined) {
    if (!('since' in node)) return undefined;
    const message = `Its Node was ${node.state === 'absent' ? 'gone' : 'not Ready'} for ${seconds(graces.lossGraceMs)}.${failure}`;
    return { since: Math.max(node.since, readyAt), lengthMs: graces.lossGraceMs, phase: 'Draining', message };
  }
  if (joinedAt !== undefined && node.state === 'not-ready') {
    const message = `Its Node registered, and was not Ready within ${seconds(graces.joinGraceMs)}.${failure}`;
    return { since: Math.max(node.since, joinedAt), lengthMs: graces.joinGraceMs, phase: 'Failed', message };
  }
  const cause = status.message ?? waitingFor({ spec, status })?.replace('Waiting', 'It was waiting');
  const message = `The node did not register within ${seconds(graces.bootTimeoutMs)}.${cause ? ` ${cause}` : ''}`;
  // A wait for a bid must not use up the guest's time to boot, or its bidder would be blamed and excluded for that.
  const since = Math.max(Date.parse(metadata.creationTimestamp), timeOfStep(status, 'accept') ?? 0);
  return { since, lengthMs: graces.bootTimeoutMs, phase: 'Failed', message };
}

/** A guest registers its Node just after it has joined. A drain waits for that for at most the join grace period. */
export function mayRegisterUntil({ status }: Pick<NodeClaim, 'status'>, graces: Graces): number | undefined {
  const joinedAt = timeOfStep(status, 'joined');
  const isStarting = joinedAt !== undefined && timeOfStep(status, 'ready') === undefined;
  return isStarting ? joinedAt + graces.joinGraceMs : undefined;
}
