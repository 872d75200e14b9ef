import type { Cluster } from './resources/cluster';

/** The Kubernetes minors that a cluster can have, oldest first. */
export const KUBERNETES_VERSIONS = ['1.32', '1.33', '1.34'] as const;
export type KubernetesVersion = (typeof KUBERNETES_VERSIONS)[number];

/** What a new cluster gets. */
export const DEFAULT_VERSION: KubernetesVersion = '1.34';
/** What a stored Cluster or NodeClaim that names no version has. It never changes. */
export const UNNAMED_VERSION: KubernetesVersion = '1.34';

/** The minor that the cluster has now, which during an upgrade is not yet the one in its spec. */
export function versionOf({ spec, status }: Cluster): string {
  return status.version ?? spec.version ?? UNNAMED_VERSION;
}

export function nextVersion(version: string): string {
  return `1.${minorOf(version) + 1}`;
}

/** Why a cluster can't go from one minor to another, if it can't. */
export function upgradeObstacle(from: string, to: string): string | undefined {
  if (minorOf(to) < minorOf(from)) return `A cluster can't be downgraded, from ${from} to ${to}.`;
  if (minorOf(to) > minorOf(from) + 1)
    return `An upgrade goes one minor at a time: from ${from} to ${nextVersion(from)}, not to ${to}.`;
  return undefined;
}

function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}
