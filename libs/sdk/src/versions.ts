import type { VersionReport } from './http/replies';
import type { Cluster } from './resources/cluster';

/** @deprecated Each installation has its own versions, which `listVersions` returns. */
export const KUBERNETES_VERSIONS = ['1.32', '1.33', '1.34'] as const;
/** The members of `KUBERNETES_VERSIONS`. An installation can offer others, so the API takes any string. */
export type KubernetesVersion = '1.32' | '1.33' | '1.34';

/** @deprecated A new cluster gets the newest version that its installation offers. */
export const DEFAULT_VERSION: KubernetesVersion = '1.34';
/** The version of a stored Cluster or NodeClaim that has no `version` field. This value must never change. */
export const UNNAMED_VERSION: KubernetesVersion = '1.34';

/** The minor version that the cluster runs now. During an upgrade, it differs from the one in the spec. */
export function versionOf({ spec, status }: Cluster): string {
  return status.version ?? spec.version ?? UNNAMED_VERSION;
}

export function nextVersion(version: string): string {
  return `1.${minorOf(version) + 1}`;
}

/** Why a cluster can't be upgraded between these minor versions, or undefined if it can. */
export function upgradeObstacle(from: string, to: string): string | undefined {
  if (minorOf(to) < minorOf(from)) return `A cluster can't be downgraded, from ${from} to ${to}.`;
  if (minorOf(to) > minorOf(from) + 1)
    return `An upgrade goes one minor at a time: from ${from} to ${nextVersion(from)}, not to ${to}.`;
  return undefined;
}

function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}

/** What to tell the owner of a cluster whose Kubernetes minor version has ended. */
export function endOfLifeOf(
  cluster: Cluster,
  versions: readonly VersionReport[],
): { found: string; mend: string } | undefined {
  const { name } = cluster.metadata;
  const own = versions.find(({ version }) => version === versionOf(cluster));
  if (!own?.ended) return undefined;
  const next = nextVersion(own.version);
  return {
    found: `Cluster ${name} runs Kubernetes ${own.version}, which has had no security fixes since ${own.endOfLife}.`,
    mend: versions.some(({ version, offered }) => version === next && offered)
      ? `\`ebb cluster upgrade ${name}\` takes it to ${next}.`
      : `Ask the operator to offer ${next}.`,
  };
}
