import { expect, it } from '@jest/globals';
import { addressesOfSlot, NETWORK, probeAddressOfSlot, slotOf } from './network';

it("finds every slot by its node's address and by any of its pods'", () => {
  for (let slot = 1; slot < 4_096; slot++) {
    const { address, podCidr } = addressesOfSlot(slot);
    expect([address, podCidr.replace('0/24', '255')].map(slotOf)).toEqual([slot, slot]);
  }
});

it.each([
  ...[
    '10.127.0.0',
    '10.128.0.5',
    '10.144.0.1',
    '10.126.0.1',
    '10.128.256.1',
    '10.128.01.1',
    '11.128.1.1',
    '10.128.1.1 ',
    '',
  ],
  ...[NETWORK.dnsAddress, NETWORK.apiService, probeAddressOfSlot(1)],
])('finds no slot for "%s"', (address) => expect(slotOf(address)).toBeUndefined());
