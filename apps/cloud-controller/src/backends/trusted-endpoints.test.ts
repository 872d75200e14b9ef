import { expect, it } from '@jest/globals';
import { withTrustedEndpoints } from './trusted-endpoints';

const nodeClaims: any = [
  { metadata: { name: 'node1' }, spec: { address: '10.127.0.1' }, status: { phase: 'Running' } },
];
const pod = (metadata = {}, spec = {}) => ({
  metadata: { uid: 'u', ...metadata },
  spec: { nodeName: 'node1', containers: [], ...spec },
});

function isKept(address: string, found, targetRef: object | null = { kind: 'Pod', uid: 'u' }) {
  const slice = {
    addressType: 'IPv4',
    endpoints: [{ addresses: [address], targetRef: targetRef ?? undefined }],
  };
  return withTrustedEndpoints([slice], () => found, nodeClaims)[0]!.endpoints.length === 1;
}

it.each([
  ["a pod in its node's range", '10.128.1.5', pod(), true],
  ["a pod on its host's network", '10.127.0.1', pod({}, { hostNetwork: true }), true],
  ["a pod with another node's address", '10.127.0.2', pod({}, { hostNetwork: true }), false],
  ["a pod in another node's range", '10.128.2.5', pod(), false],
  ['a mirror pod', '10.128.1.5', pod({ annotations: { 'kubernetes.io/config.mirror': '' } }), false],
  ['another pod of the same name', '10.128.1.5', pod({ uid: 'other' }), false],
  ['a pod that is not known', '10.128.1.5', undefined, false],
  ['a pod of a node that is not held', '10.128.1.5', pod({}, { nodeName: 'node2' }), false],
])('the endpoint of %s', (_, address, found, kept) => expect(isKept(address, found)).toBe(kept));

it('keeps an endpoint that the tenant wrote, unless its address is outside the cluster', () => {
  expect(['10.128.2.5', '192.168.0.1'].map((address) => isKept(address, undefined, null))).toEqual([
    true,
    false,
  ]);
});
