/** The addresses inside every cluster. Guests' own addresses can collide, so each NodeClaim is assigned a unique one. */
export const NETWORK = {
  serviceRange: '10.96.0.0/16',
  /** The `kubernetes` Service. */
  apiService: '10.96.0.1',
  /** The port of the API server's advertised address, on each guest. */
  apiPort: 6443,
  nodeRange: '10.127.0.0/20',
  /** Each node's second address, which is reachable only over a direct WireGuard path, and so tests for one. */
  probeRange: '10.127.128.0/20',
  /** CoreDNS, on each guest's loopback interface. */
  dnsAddress: '10.127.255.53',
  /**
   * On each guest: the source of load balancers' connections. It is in no private range, so a NetworkPolicy
   * treats them as it treats the internet.
   */
  loadBalancerAddress: '198.19.255.1',
  podRange: '10.128.0.0/12',
  /** The MTU of pods. WireGuard's packets then fit a link with an MTU of 1480. */
  mtu: 1_420,
} as const;

/** The size limit of one node's compiled and compressed NetworkPolicy rules. A NATS message holds at most 1 MiB. */
export const MAX_NETWORK_RULES_LENGTH = 1_000_000;

/** The node address and pod range of a slot, which is a node's number in the cluster's network, from 1 to 4095. */
export function addressesOfSlot(slot: number): { address: string; podCidr: string } {
  const [high, low] = [slot >> 8, slot & 0xff];
  return { address: `10.127.${high}.${low}`, podCidr: `10.${128 + high}.${low}.0/24` };
}

export function probeAddressOfSlot(slot: number): string {
  return `10.127.${128 + (slot >> 8)}.${slot & 0xff}`;
}

/** The slot that a node's or a pod's address belongs to. */
export function slotOf(address: string): number | undefined {
  const [second = 0, third = 0, fourth = 0] = /^10(\.(0|[1-9]\d{0,2})){3}$/.test(address)
    ? address.split('.').slice(1).map(Number)
    : [];
  const [high, low] = second === 127 ? [third, fourth] : [second - 128, third];
  return (high >= 0 && high < 16 && low < 256 && fourth < 256 && high * 256 + low) || undefined;
}
