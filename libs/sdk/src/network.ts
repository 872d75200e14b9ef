/** A cluster's IPv4 ranges, which are chosen when it is created. */
export interface ClusterNetwork {
  /** A /12, with a /24 for each node. */
  pods: string;
  services: string;
  /** A /16, which holds the nodes' addresses and the address of DNS. */
  nodes: string;
}

/** The ranges of a stored Cluster, NodeClaim or backup that has no `network` field. These values must never change. */
export const UNNAMED_NETWORK: ClusterNetwork = {
  pods: '10.128.0.0/12',
  services: '10.96.0.0/16',
  nodes: '10.127.0.0/16',
};

export interface ClusterAddresses {
  serviceRange: string;
  /** The `kubernetes` Service. */
  apiService: string;
  nodeRange: string;
  /** Each node's second address, which is reachable only over a direct WireGuard path, and so tests for one. */
  probeRange: string;
  /** CoreDNS, on each guest's loopback interface. */
  dnsAddress: string;
  podRange: string;
}

const SLOTS = 4_096;
const PROBES_OFFSET = 0x8000;
const DNS_OFFSET = 0xff35;
const OCTET = '(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)';
const IPV4 = new RegExp(`^${OCTET}(\\.${OCTET}){3}$`);

/** The addresses that follow from a cluster's ranges. */
export function addressesOf({ pods, services, nodes }: ClusterNetwork = UNNAMED_NETWORK): ClusterAddresses {
  return {
    serviceRange: services,
    apiService: addressIn(services, 1),
    nodeRange: `${addressIn(nodes, 0)}/20`,
    probeRange: `${addressIn(nodes, PROBES_OFFSET)}/20`,
    dnsAddress: addressIn(nodes, DNS_OFFSET),
    podRange: pods,
  };
}

/** What all clusters' networks share, and the addresses of a cluster with the ranges of `UNNAMED_NETWORK`. */
export const NETWORK = {
  ...addressesOf(UNNAMED_NETWORK),
  /** The port of the API server's advertised address, on each guest. */
  apiPort: 6443,
  /**
   * On each guest: the source of load balancers' connections. It is in no private range, so a NetworkPolicy
   * treats them as it treats the internet.
   */
  loadBalancerAddress: '198.19.255.1',
  /** The endpoint of the metrics API. No host has this address: the egress proxy recognizes it. */
  metricsAddress: '10.127.255.54',
  /** The MTU of pods. WireGuard's packets then fit a link with an MTU of 1480. */
  mtu: 1_420,
} as const;

/** The size limit of one node's compiled and compressed NetworkPolicy rules. A NATS message holds at most 1 MiB. */
export const MAX_NETWORK_RULES_LENGTH = 1_000_000;

/**
 * The node address and pod range of a slot, which is a node's number in the cluster's network, from 1 to 4095.
 * Guests' own addresses can collide, so each NodeClaim is assigned a unique one.
 */
export function addressesOfSlot(
  slot: number,
  network: ClusterNetwork = UNNAMED_NETWORK,
): { address: string; podCidr: string } {
  return { address: addressIn(network.nodes, slot), podCidr: `${addressIn(network.pods, slot * 256)}/24` };
}

export function probeAddressOfSlot(slot: number, network: ClusterNetwork = UNNAMED_NETWORK): string {
  return addressIn(network.nodes, PROBES_OFFSET + slot);
}

/** The slot that a node's or a pod's address belongs to. */
export function slotOf(address: string, network: ClusterNetwork = UNNAMED_NETWORK): number | undefined {
  if (!IPV4.test(address)) return undefined;
  const number = numberOf(address);
  return [number - numberOf(network.nodes), Math.floor((number - numberOf(network.pods)) / 256)].find(
    (slot) => slot >= 1 && slot < SLOTS,
  );
}

/** A node's place in its cluster's network, given its NodeClaim's spec. */
export function placeOf({
  address,
  network = UNNAMED_NETWORK,
}: {
  address: string;
  network?: ClusterNetwork;
}): {
  slot: number;
  network: ClusterNetwork;
} {
  return { slot: slotOf(address, network) ?? 0, network };
}

/** An address, or the first address of a range, as a number. */
function numberOf(addressOrRange: string): number {
  return addressOrRange.split('.').reduce((number, octet) => number * 256 + parseInt(octet), 0);
}

function addressIn(range: string, offset: number): string {
  const number = numberOf(range) + offset;
  return [24, 16, 8, 0].map((shift) => (number >>> shift) & 0xff).join('.');
}
