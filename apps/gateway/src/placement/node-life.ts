import { expiryOf, isLive, type NodeClaim } from '@ebbtide/sdk';
import type { Job } from 'kubernetes-types/batch/v1';
import type { Affinity, Pod } from 'kubernetes-types/core/v1';

const HOSTNAME = 'kubernetes.io/hostname';

/** How long a pod may still run by its own `activeDeadlineSeconds` and its Job's, if either has one. */
export function activeMsOf({ spec }: Pod, job: Job | undefined, now: number): number | undefined {
  const elapsedMs = now - (Date.parse(job?.status?.startTime ?? '') || now);
  const ofJob = (job?.spec?.activeDeadlineSeconds ?? Infinity) * 1_000 - elapsedMs;
  const least = Math.min((spec?.activeDeadlineSeconds ?? Infinity) * 1_000, ofJob);
  return least === Infinity ? undefined : least;
}

/** The time from a NodeClaim's creation until its node's pods are deleted. */
export function usableMsOf(lifetimeMs: number): number {
  const metadata = { creationTimestamp: new Date(0).toISOString() };
  return deadlineOf({ metadata, status: { nodeExpiry: lifetimeMs / 1_000 } } as NodeClaim);
}

/** Returns the live NodeClaims whose pods will be deleted before this time. */
export function endingBefore(claims: readonly NodeClaim[], at: number): NodeClaim[] {
  return claims.filter((claim) => isLive(claim) && deadlineOf(claim) < at);
}

function deadlineOf(claim: NodeClaim): number {
  return expiryOf(claim)?.deadline ?? Infinity;
}

/**
 * Returns the pod's affinity extended to avoid these nodes, or undefined to leave it unchanged. Node names are never
 * reused, so any node rented later matches. The rule is only a preference if the pod might otherwise never be
 * scheduled.
 */
export function avoiding(pod: Pod, nodes: string[], canRent: boolean): Affinity | undefined {
  const { affinity = {}, nodeName, nodeSelector, volumes } = pod.spec ?? {};
  const { nodeAffinity: own } = affinity;
  // A user may apply this pod's manifest again, which would fail if we had changed its immutable affinity.
  const isAuthored = own !== undefined && !pod.metadata?.ownerReferences?.length;
  if (nodes.length === 0 || nodeName || isAuthored) return undefined;

  const avoid = { key: HOSTNAME, operator: 'NotIn', values: nodes };
  const terms = own?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const mayNeedOneNode =
    /kubernetes\.io\/hostname|metadata\.name/.test(JSON.stringify([nodeSelector, terms])) ||
    affinity.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length ||
    volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim);
  if (!canRent || mayNeedOneNode) {
    const preferred = [
      ...(own?.preferredDuringSchedulingIgnoredDuringExecution ?? []),
      { weight: 100, preference: { matchExpressions: [avoid] } },
    ];
    return {
      ...affinity,
      nodeAffinity: { ...own, preferredDuringSchedulingIgnoredDuringExecution: preferred },
    };
  }
  const nodeSelectorTerms =
    terms.length === 0
      ? [{ matchExpressions: [avoid] }]
      : // An empty term matches no node, and must stay so.
        terms.map((term) =>
          term.matchExpressions?.length || term.matchFields?.length
            ? { ...term, matchExpressions: [...(term.matchExpressions ?? []), avoid] }
            : term,
        );
  return {
    ...affinity,
    nodeAffinity: { ...own, requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  };
}
