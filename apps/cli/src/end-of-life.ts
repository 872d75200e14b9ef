import { nextVersion, versionOf, type Cluster, type GatewayClient, type VersionReport } from '@ebbtide/sdk';
import { progress } from './output';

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

/** The warning is only advice, so a failure to fetch the versions is not an error. */
export async function warnOfEndOfLife(gateway: GatewayClient, cluster: Cluster): Promise<void> {
  const ended = endOfLifeOf(cluster, await gateway.listVersions().catch(() => []));
  if (ended) progress(`${ended.found} ${ended.mend}`);
}
