import { isIPv4 } from 'node:net';
import { isCidr, isWithin } from '@ebbtide/guarded-http';
import { NETWORK, type ClusterNetwork } from '@ebbtide/sdk';
import type { Parser } from './values';

type Use = keyof ClusterNetwork;

const PRIVATE = ['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16'];
const SIZES: Record<Use, { prefixes: [number, number]; example: string }> = {
  pods: { prefixes: [12, 12], example: '10.80.0.0/12' },
  services: { prefixes: [12, 24], example: '10.96.0.0/16' },
  nodes: { prefixes: [16, 16], example: '10.127.0.0/16' },
};
const USES = Object.keys(SIZES) as Use[];

/** Why this text can't be the range for this use, or undefined if it can. */
export function faultOfRange(use: Use, range: string): string | undefined {
  const {
    prefixes: [least, most],
    example,
  } = SIZES[use];
  const [address, prefix] = split(range);
  if (
    !isCidr(range) ||
    !isIPv4(address) ||
    range !== `${address}/${prefix}` ||
    prefix < least ||
    prefix > most
  )
    return `must be an IPv4 range of size /${least}${most > least ? ` to /${most}` : ''}, such as ${example}`;
  if (Buffer.from(address.split('.').map(Number)).readUInt32BE() % 2 ** (32 - prefix) !== 0)
    return `must be written with the first address of the /${prefix}`;
  if (!PRIVATE.some((outer) => contains(outer, range))) return `must lie within one of ${PRIVATE.join(', ')}`;
  return undefined;
}

export function rangeFor(use: Use): Parser<string> {
  return (text) => {
    const fault = faultOfRange(use, text);
    if (fault) throw new Error(fault);
    return text;
  };
}

/** Describes each overlap of the ranges with one another, or with an address that every cluster uses. */
export function overlapsIn(
  network: ClusterNetwork,
  apiAddress: string,
  nameOf: (use: Use) => string,
): string[] {
  const named = (use: Use): string => `${nameOf(use)} (${network[use]})`;
  return USES.flatMap((use, index) => {
    const range = network[use];
    const others = USES.slice(index + 1).filter(
      (other) => contains(range, network[other]) || contains(network[other], range),
    );
    const reserved = [
      { address: apiAddress, of: 'the API server (EBBTIDE_MARKET_ADVERTISE_ADDRESS)' },
      // No node is ever given this address, even if it is in the nodes' range.
      ...(use === 'nodes' ? [] : [{ address: NETWORK.metricsAddress, of: 'the metrics API' }]),
    ].filter(({ address }) => isWithin(address, [range]));
    return [
      ...others.map((other) => `${named(use)} must not overlap ${named(other)}.`),
      ...reserved.map(
        ({ address, of }) => `${named(use)} must not contain ${address}, the address of ${of}.`,
      ),
    ];
  });
}

function contains(outer: string, inner: string): boolean {
  const [address, prefix] = split(inner);
  return prefix >= split(outer)[1] && isWithin(address, [outer]);
}

function split(range: string): [address: string, prefix: number] {
  const [address = '', prefix] = range.split('/');
  return [address, Number(prefix)];
}
