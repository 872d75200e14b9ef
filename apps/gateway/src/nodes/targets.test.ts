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
  expect([...allowed, ...refused].filter(isReachedFromAnyNode)).toEqual(allowed);
});
