import { expect, it } from '@jest/globals';
import { addressesOf, addressesOfSlot, NETWORK, probeAddressOfSlot, slotOf } from './network';

const CHOSEN = { pods: '172.16.0.0/12', services: '100.64.8.0/22', nodes: '192.168.0.0/16' };

it('gives a cluster that names no ranges the addresses that its stored objects have', () => {
  expect(NETWORK).toMatchObject({
    serviceRange: '10.96.0.0/16',
    apiService: '10.96.0.1',
    nodeRange: '10.127.0.0/20',
    probeRange: '10.127.128.0/20',
    dnsAddress: '10.127.255.53',
    podRange: '10.128.0.0/12',
  });
  expect(addressesOfSlot(4_095)).toEqual({ address: '10.127.15.255', podCidr: '10.143.255.0/24' });
});

it("derives every address from a cluster's own ranges", () => {
  expect(addressesOf(CHOSEN)).toMatchObject({ apiService: '100.64.8.1', dnsAddress: '192.168.255.53' });
  expect(addressesOfSlot(257, CHOSEN)).toEqual({ address: '192.168.1.1', podCidr: '172.17.1.0/24' });
  expect(probeAddressOfSlot(257, CHOSEN)).toBe('192.168.129.1');
  expect(slotOf('10.128.1.2', CHOSEN)).toBeUndefined();
});

it.each([undefined, CHOSEN])(
  "finds every slot by its node's address and by any of its pods' in %j",
  (network) => {
    for (let slot = 1; slot < 4_096; slot++) {
      const { address, podCidr } = addressesOfSlot(slot, network);
      expect([address, podCidr.replace('0/24', '255')].map((each) => slotOf(each, network))).toEqual([
        slot,
        slot,
      ]);
    }
  },
);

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
