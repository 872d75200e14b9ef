import type { Deployment } from 'kubernetes-types/apps/v1';

const DEFAULT_SHARE = '25%';

/** How many pods a Deployment may have beyond its replicas. */
export function maxSurgeOf({ spec }: Deployment): number {
  if (spec?.strategy?.type === 'Recreate') return 0;
  return Math.ceil(countOf(spec?.strategy?.rollingUpdate?.maxSurge, spec?.replicas));
}

/** How many replicas may be unavailable while pods are evicted without starting replacements first. At least one. */
export function maxUnavailableOf({ spec }: Deployment): number {
  return Math.max(1, Math.floor(countOf(spec?.strategy?.rollingUpdate?.maxUnavailable, spec?.replicas)));
}

function countOf(limit: number | string = DEFAULT_SHARE, replicas = 1): number {
  return typeof limit === 'number' ? limit : ((parseInt(limit) || 0) * replicas) / 100;
}
