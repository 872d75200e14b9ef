import { DURABLE, formatBytes, overQuota, toUnits, type Volume } from '@ebbtide/sdk';

export function provisionedBytes(volumes: readonly Volume[]): number {
  return volumes.reduce((sum, { status }) => sum + (status.capacity ?? 0), 0);
}

/** Why the account's volume quota has no room for `bytes` more. Undefined if it has room. */
export function whyOverQuota(
  quota: string | undefined,
  volumes: readonly Volume[],
  bytes: number,
): string | undefined {
  const taken = provisionedBytes(volumes);
  if (quota === undefined || taken + bytes <= toUnits(quota)) return undefined;
  const left = formatBytes(Math.max(0, toUnits(quota) - taken));
  return `${overQuota('volumes', quota)}. Its volumes leave ${left} of that, and ${formatBytes(bytes)} more is needed.`;
}

/** Why a Volume can't have its requested size. Undefined if it can. `volumes` are all the Volumes of its account. */
export function whyRefused(
  { spec, status }: Volume,
  quota: string | undefined,
  volumes: readonly Volume[],
): string | undefined {
  if (spec.size > DURABLE.maxBytes) return `A volume can have at most ${formatBytes(DURABLE.maxBytes)}.`;
  const neighbours = volumes.filter(
    (other) => other.spec.cluster.id === spec.cluster.id && other.status.capacity !== undefined,
  );
  if (status.capacity === undefined && neighbours.length >= DURABLE.perCluster)
    return `A cluster can have at most ${DURABLE.perCluster} durable volumes.`;
  return whyOverQuota(quota, volumes, spec.size - (status.capacity ?? 0));
}
