import { endOfLifeOf, type Cluster, type GatewayClient } from '@ebbtide/sdk';
import { progress } from './output';

/** The warning is only advice, so a failure to fetch the versions is not an error. */
export async function warnOfEndOfLife(gateway: GatewayClient, cluster: Cluster): Promise<void> {
  const ended = endOfLifeOf(cluster, await gateway.listVersions().catch(() => []));
  if (ended) progress(`${ended.found} ${ended.mend}`);
}
