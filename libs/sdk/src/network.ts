/** The addresses inside every cluster. Guests' own addresses collide, so each claim is given its own. */
export const NETWORK = {
  serviceRange: '10.96.0.0/16',
  /** The `kubernetes` Service. */
  apiService: '10.96.0.1',
  /** The port of the API server's advertised address, on each guest. */
  apiPort: 6443,
  podRange: '10.128.0.0/12',
} as const;

/** The node address and pod range of a slot, from 1 to 4095. */
export function addressesOfSlot(slot: number): { address: string; podCidr: string } {
  const [high, low] = [slot >> 8, slot & 0xff];
  return { address: `10.127.${high}.${low}`, podCidr: `10.${128 + high}.${low}.0/24` };
}
