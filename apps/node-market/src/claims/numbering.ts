import { addressesOfSlot, nodeName, type NodeClaim } from '@ebbtide/sdk';

/** The lowest-numbered name that no claim has held and no Node has. */
export function freeName(cluster: string, taken: ReadonlySet<string>): string {
  for (let number = 1; ; number++)
    if (!taken.has(nodeName(cluster, number))) return nodeName(cluster, number);
}

/** Addresses are used again, but only once the Node that had them is gone. */
export function freeAddresses(claims: readonly NodeClaim[]): { address: string; podCidr: string } {
  const taken = new Set(
    claims.filter(({ status }) => status.teardown !== 'Done').map(({ spec }) => spec.address),
  );
  for (let slot = 1; ; slot++) if (!taken.has(addressesOfSlot(slot).address)) return addressesOfSlot(slot);
}
