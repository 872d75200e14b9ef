import {
  endpointOf,
  findOffering,
  Invalid,
  isAlive,
  NSID,
  parseSize,
  type Endpoint,
  type MarketReader,
  type Offerings,
  type ValueOf,
} from '@ebbtide/market';
import type { ComputeContractSpec } from '@ebbtide/sdk';

export interface Reachable {
  offering: ValueOf<typeof Offerings>;
  /** Absent if the bidder has no HTTP endpoint, and so is reached through records alone. */
  endpoint?: Endpoint;
}

/**
 * Returns how the bidder is reached if its offering is current and covers the size, when one is given. Otherwise throws
 * `Invalid` with the reason. A bidder on the operator's list needs no heartbeat.
 */
export async function validateOffering(
  reader: MarketReader,
  bidder: string,
  { listed, size }: { listed: boolean; size?: ComputeContractSpec['size'] },
): Promise<Reachable> {
  const offering = await findOffering(reader, bidder);
  if (offering?.withdrawnAt) throw new Invalid('it has withdrawn its offering');
  if (!offering?.appliesTo.includes(NSID.vm)) throw new Invalid('it offers no VMs');
  const { maxCpus = Infinity, maxMem = '' } = offering;
  if (size && (size.cpus > maxCpus || Number(parseSize(size.mem)) > (parseSize(maxMem) ?? Infinity)))
    throw new Invalid(`it offers no VM with ${size.cpus} CPUs and ${size.mem}`);
  if (!listed && !(await isAlive(reader, bidder, offering))) throw new Invalid('its heartbeat has stopped');
  const endpoint = endpointOf(offering);
  if (!endpoint) return { offering };
  const { port } = new URL(await reader.identities.urlOf(endpoint.url));
  // The token's audience would be `did:web:host:port`, which a PDS does not accept as a DID.
  if (endpoint.dialect === 'deno' && port)
    throw new Invalid('its endpointUrl has a port, for which a PDS signs no token');
  return { offering, endpoint };
}
