import { addressesOfSlot, lastSequence, nodeName, type ClusterNetwork, type NodeClaim } from '@ebbtide/sdk';

export function numberOf({ metadata }: NodeClaim): number {
  return Number(/\d+$/.exec(metadata.name)?.[0]);
}

export function highestNumber(claims: readonly NodeClaim[]): number {
  return Math.max(0, ...claims.map(numberOf));
}

/** The node name with the lowest number that no NodeClaim has ever used and no Node has. */
export function freeName(cluster: string, claims: readonly NodeClaim[], nodes: readonly string[]): string {
  const taken = new Set([...claims.map(({ metadata }) => metadata.name), ...nodes]);
  // Once a NodeClaim has been pruned, any unused lower number may have been its number.
  const first = claims.length < lastSequence(claims) ? highestNumber(claims) + 1 : 1;
  for (let number = first; ; number++)
    if (!taken.has(nodeName(cluster, number))) return nodeName(cluster, number);
}

/** The first free node address and pod range. They are reused only after the Node that had them is gone. */
export function freeAddresses(
  claims: readonly NodeClaim[],
  rented: readonly string[] = [],
  network?: ClusterNetwork,
): { address: string; podCidr: string } {
  const taken = new Set([
    ...rented,
    ...claims.filter(({ status }) => status.teardown !== 'Done').map(({ spec }) => spec.address),
  ]);
  for (let slot = 1; ; slot++) {
    const addresses = addressesOfSlot(slot, network);
    if (!taken.has(addresses.address)) return addresses;
  }
}
