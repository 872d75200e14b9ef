import { addressesOfSlot } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { isReachedFromAnyNode, nodeClaimAt } from './targets';

const claim = (name: string, slot: number, status = {}): any => ({
  metadata: { name },
  spec: addressesOfSlot(slot),
  status: { phase: 'Running', ...status },
});
const claims = [claim('old', 1, { teardown: 'Started' }), claim('one', 1), claim('two', 2)];

it.each([
  ['one', 'one'],
  ['10.127.0.1', 'one'],
  ['10.128.2.9', 'two'],
  ['old', undefined],
  ['10.128.3.9', undefined],
])('finds %s at the node %s', (host, name) => expect(nodeClaimAt(claims, host)?.metadata.name).toBe(name));

it('allows DNS names, public addresses and Service addresses through any node, and nothing else', () => {
  const allowed = ['hooks.example.com', '8.8.8.8', '10.96.3.4', '2001:4860::1'];
  const refused = [
    '127.0.0.1',
    '::1',
    '169.254.169.254',
    '192.168.0.1',
    '10.128.9.9',
    'localhost',
    '0x7f.1',
    '127.1',
    'a.b/c',
    '',
  ];
  expect([...allowed, ...refused].filter((host) => isReachedFromAnyNode(host, undefined))).toEqual(allowed);
});

it("uses a cluster's own ranges, and not the default ones", () => {
  const network = { pods: '10.80.0.0/12', services: '172.20.0.0/16', nodes: '10.79.0.0/16' };
  const own = [{ ...claim('one', 1), spec: { ...addressesOfSlot(1, network), network } }];
  const hosts = ['10.80.1.9', '10.79.0.1', '10.128.1.9', '172.20.0.9', '10.96.0.9'];
  expect(hosts.filter((host) => nodeClaimAt(own, host))).toEqual(['10.80.1.9', '10.79.0.1']);
  expect(hosts.filter((host) => isReachedFromAnyNode(host, network))).toEqual(['172.20.0.9']);
});
