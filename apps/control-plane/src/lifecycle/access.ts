import { standingGrants, type Cluster } from '@ebbtide/sdk';
import type { BootstrapAttempt, Observed } from './observed';
import { ownStatus, type OwnCondition, type OwnStatus } from './status';

// Decides when a tenant cluster is bootstrapped, and what its status reports about that and about revoked grants.

const REFRESH_MS = 30 * 60_000;
/** After a wake, the bootstrap is delayed this long, so that the requests that caused the wake are served first. */
const FIRST_REFRESH_MS = 5_000;
const RETRY_MS = { first: 100, cap: 10_000 };

export function bootstrapDueAt(cluster: Cluster, observed: Observed, readySince: number): number {
  const { now } = observed;
  const expiries = standingGrants(cluster, now).flatMap(({ expiresAt }) =>
    expiresAt ? Date.parse(expiresAt) : [],
  );
  const attempt = currentAttempt(cluster, observed);
  if (attempt) {
    const retryMs = Math.min(RETRY_MS.cap, RETRY_MS.first * 2 ** attempt.failures);
    return Math.min(attempt.at + (attempt.failures > 0 ? retryMs : REFRESH_MS), ...expiries);
  }
  const isUpToDate =
    isBootstrapped(cluster, observed) && sameIds(cluster.status.grants ?? [], grantIds(cluster, now));
  return isUpToDate && !observed.history.bootstrap
    ? Math.min(readySince + FIRST_REFRESH_MS, ...expiries)
    : now;
}

/** The status that follows from the last bootstrap. `obstacle` says why the cluster can't be Ready, if it can't. */
export function accessStatus(
  cluster: Cluster,
  observed: Observed,
): Partial<OwnStatus> & { obstacle?: string } {
  const attempt = currentAttempt(cluster, observed);
  if (!attempt) return {};
  const { error, revocation, generation, grants } = attempt;
  const hasRevoked = revokedIds(cluster, observed.now).length > 0;
  const revocationError = 'error' in revocation ? revocation.error : undefined;
  // A failed refresh is retried. It does not make the cluster unready, since what was applied before still holds.
  const failure = isBootstrapped(cluster, observed)
    ? undefined
    : (error ?? (hasRevoked ? undefined : revocationError));
  const bootstrapped: OwnCondition = failure
    ? { status: 'False', reason: 'Failed', message: `The bootstrap failed: ${failure}` }
    : { status: 'True', reason: 'Applied', message: appliedMessage(observed) };
  const status = {
    bootstrapped: { ...bootstrapped, observedGeneration: generation },
    grants,
    obstacle: failure && bootstrapped.message,
  };
  if (!hasRevoked) return status;
  if ('erased' in revocation) return { ...status, revocation: revokedCondition(cluster, revocation.erased) };
  const message = `A revoked grant's ServiceAccount could not be deleted: ${revocation.error}`;
  return {
    ...status,
    grants: union(cluster.status.grants, grants),
    revocation: { status: 'False', reason: 'ServiceAccountNotErased', message },
    obstacle: message,
  };
}

/** The status of the grants of a cluster that is off or asleep. */
export function grantStatusWhileStopped(cluster: Cluster, now: number): Partial<OwnStatus> {
  const grants = union(cluster.status.grants, grantIds(cluster, now));
  if (revokedIds(cluster, now).length === 0) return { grants };
  const message =
    "A kubeconfig's access was revoked, and its token is refused. Its ServiceAccount will be deleted when the cluster next starts.";
  return { grants, revocation: { status: 'False', reason: 'AwaitingWake', message } };
}

function revokedCondition(cluster: Cluster, erased: number): OwnCondition {
  if (erased === 0)
    return {
      status: 'True',
      reason: 'ServiceAccountAbsent',
      message:
        "A kubeconfig's access was revoked. Its ServiceAccount did not exist, so there was nothing to delete.",
    };
  const atWake = !cluster.status.instance || ownStatus(cluster).revocation?.reason === 'AwaitingWake';
  const reason = atWake ? 'ServiceAccountErasedAtWake' : 'ServiceAccountErased';
  return {
    status: 'True',
    reason,
    message: "A kubeconfig's access was revoked, and its ServiceAccount has been deleted.",
  };
}

function isBootstrapped(cluster: Cluster, observed: Observed): boolean {
  const { message, observedGeneration } = ownStatus(cluster).bootstrapped ?? {};
  return message === appliedMessage(observed) && observedGeneration === cluster.metadata.generation;
}

/** `isBootstrapped` compares this text with the stored condition, so changing it would bootstrap every cluster again. */
function appliedMessage({ bootstrapDigest }: Observed): string {
  return `The tenant has its grants, the add-ons and the operator's manifest (${bootstrapDigest}).`;
}

function currentAttempt(
  cluster: Cluster,
  { history: { bootstrap }, now }: Observed,
): BootstrapAttempt | undefined {
  const isCurrent =
    bootstrap?.generation === cluster.metadata.generation &&
    sameIds(bootstrap.grants, grantIds(cluster, now));
  return isCurrent ? bootstrap : undefined;
}

function grantIds(cluster: Cluster, now: number): string[] {
  return standingGrants(cluster, now).map(({ id }) => id);
}

function revokedIds(cluster: Cluster, now: number): string[] {
  const current = grantIds(cluster, now);
  return (cluster.status.grants ?? []).filter((id) => !current.includes(id));
}

function sameIds(a: string[], b: string[]): boolean {
  return a.length === b.length && a.every((id) => b.includes(id));
}

/** Keeps only one revoked id. That is enough to show that a revocation is pending, and it bounds the list. */
function union(known: string[] = [], current: string[]): string[] {
  const firstRevoked = known.find((id) => !current.includes(id));
  return firstRevoked ? [firstRevoked, ...current] : current;
}
