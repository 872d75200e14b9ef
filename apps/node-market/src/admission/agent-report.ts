import { timeOfStep, type AgentLogRequest, type NodeClaimStatus } from '@ebbtide/sdk';

/** These limit how often a guest can cause a write of its NodeClaim's status. */
const INTERVAL_MS = { log: 2_000, failure: 10_000 };

export function wantsLog(status: NodeClaimStatus): boolean {
  return timeOfStep(status, 'ready') === undefined;
}

/** The status with what it keeps of an agent's report. `issuedAt` is that of the report's workload token. */
export function withReport(
  status: NodeClaimStatus,
  { lines, failure }: Omit<AgentLogRequest, 'claimUid'>,
  issuedAt: number | undefined,
  now: number,
): NodeClaimStatus {
  const at = new Date(now).toISOString();
  const isDue = (last: { at: string } | undefined, intervalMs: number): boolean =>
    !last || now - Date.parse(last.at) >= intervalMs;
  // A pod can read a token that was issued in advance, so a token from before the node was Ready no longer counts.
  const isFromAgent = (issuedAt ?? 0) >= (timeOfStep(status, 'ready') ?? 0);
  const keepsFailure =
    failure !== undefined && isFromAgent && isDue(status.agentFailure, INTERVAL_MS.failure);
  return {
    ...status,
    ...(wantsLog(status) && isDue(status.agentLog, INTERVAL_MS.log) && { agentLog: { at, lines } }),
    ...(keepsFailure && { agentFailure: { at, message: failure } }),
  };
}
