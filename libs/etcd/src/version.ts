const FIRST_PATCH = 13;
/** The first 3.5 release with the fixes of both CVE-2026-33343 (3.5.28) and GHSA-xg4h-6gfc-h4m8. */
const FIRST_SAFE_PATCH = 33;

/**
 * Why API servers can't share an etcd of this version, if they can't.
 *
 * A watch with no resourceVersion waits until the API server's cache has reached etcd's revision, which other
 * clusters move on. Only a progress report tells the cache so, and an API server asks for none before 3.5.13. It
 * learns the version by a call that early 3.6 releases allow only to `root`.
 */
export function versionProblem(version: string): string | undefined {
  if (patchOf(version) >= FIRST_PATCH) return undefined;
  return `is version ${version}, on which clusters' watches would fail. It must be 3.5.${FIRST_PATCH} or a later 3.5.`;
}

/** Why the operator should replace an etcd of this version, if so. Clusters keep running on a 3.5 that has a flaw. */
export function securityProblem(version: string): string | undefined {
  if (patchOf(version) >= FIRST_SAFE_PATCH) return undefined;
  const why = versionProblem(version)
    ? 'Clusters do not start on this version.'
    : "In this version, one cluster's etcd user can reach keys outside its prefix (GHSA-xg4h-6gfc-h4m8).";
  return `${why} Use etcd 3.5.${FIRST_SAFE_PATCH} or a later 3.5.`;
}

/** NaN for a version that is not a 3.5. */
function patchOf(version: string): number {
  return Number(/^3\.5\.(\d+)/.exec(version)?.[1]);
}
