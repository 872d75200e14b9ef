import { isLive, type Condition, type NodeClaim } from '@ebbtide/sdk';
import { provisionBackoff } from '../nodeclaims/backoff';

export const OWN_CONDITIONS = {
  backoff: 'NodeProvisionBackoff',
  blocked: 'NodeProvisionBlocked',
  expiring: 'AuthorizationExpiring',
};

export interface ClusterReport {
  nodeExpiry?: number;
  conditions: Condition[];
}

/** node-market's part of a Cluster's status. */
export function clusterReport(
  claims: readonly NodeClaim[],
  obstacle: Pick<Condition, 'reason' | 'message'> | undefined,
  present: readonly Condition[],
  now: number,
  expiryWarning?: string,
): ClusterReport {
  const condition = (type: string, says: Pick<Condition, 'reason' | 'message'> | undefined): Condition[] => {
    const lastTransitionTime =
      present.find((each) => each.type === type)?.lastTransitionTime ?? new Date(now).toISOString();
    return says ? [{ type, status: 'True', ...says, lastTransitionTime }] : [];
  };
  const backoff = provisionBackoff(claims);
  const failing = backoff && {
    reason: 'MarketProvisionsFailing',
    message: `NodeClaims that failed in a row: ${backoff.failures}. The next attempt is not before ${new Date(backoff.notBefore).toISOString()}. ${backoff.lastCause}`,
  };
  return {
    nodeExpiry: earliestExpiry(claims),
    conditions: [
      ...condition(OWN_CONDITIONS.backoff, failing),
      ...condition(OWN_CONDITIONS.blocked, obstacle),
      ...condition(
        OWN_CONDITIONS.expiring,
        expiryWarning ? { reason: 'SignInAgain', message: expiryWarning } : undefined,
      ),
    ],
  };
}

function earliestExpiry(claims: readonly NodeClaim[]): number | undefined {
  const expiries = claims
    .filter((claim) => isLive(claim) && claim.status.phase !== 'Draining')
    .map(({ status }) => status.nodeExpiry);
  if (expiries.includes(undefined)) return undefined;
  const limited = expiries.flatMap((expiry) => expiry || []);
  return limited.length > 0 ? Math.min(...limited) : 0;
}
