import { addressesOfSlot, lastSequence, nodeName, type NodeClaim } from '@ebbtide/sdk';

export function numberOf({ metadata }: NodeClaim): number {
  return Number(/\d+$/.exec(metadata.name)?.[0]);
}

export function highestNumber(claims: readonly NodeClaim[]): number {
  return Math.max(0, ...claims.map(numberOf));
}

/** The lowest-numbered name that no claim has held and no Node has. */
export function freeName(cluster: string, claims: readonly NodeClaim[], nodes: readonly string[]): string {
  const taken = new Set([...claims.map(({ metadata }) => metadata.name), ...nodes]);
  // Once a claim has been pruned, any gap may be its number.
  const first = claims.length < lastSequence(claims) ? highestNumber(claims) + 1 : 1;
  for (let number = first; ; number++)
    if (!taken.has(nodeName(cluster, number))) return nodeName(cluster, number);
}

/** Addresses are used again, but only once the Node that had them is gone. */
export function freeAddresses(
  claims: readonly NodeClaim[],
  rented: readonly string[] = [],
): { address: string; podCidr: string } {
  const taken = new Set([
    ...rented,
    ...claims.filter(({ status }) => status.teardown !== 'Done').map(({ spec }) => spec.address),
  ]);
  for (let slot = 1; ; slot++) if (!taken.has(addressesOfSlot(slot).address)) return addressesOfSlot(slot);
}
