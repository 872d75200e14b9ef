import { expect, it } from '@jest/globals';
import { failureOf } from './signing-request.reconciler';

const failure = (signerName: string, types: string[], certificate?: string) =>
  failureOf(
    {
      spec: { signerName, request: '' },
      status: { conditions: types.map((type) => ({ type, status: 'True' })), certificate },
    },
    '1970-01-01T00:00:00.000Z',
  );

it.each([
  ['kube-apiserver-client', 'ebb kubeconfig'],
  ['kube-apiserver-client-kubelet', 'when they join'],
  ['kubelet-serving', 'cert-manager'],
])('fails an approved request for kubernetes.io/%s, and says what to use', (signer, advice) => {
  expect(failure(`kubernetes.io/${signer}`, ['Approved'])).toMatchObject({
    type: 'Failed',
    status: 'True',
    message: expect.stringContaining(advice),
  });
});

it.each<[string, ...Parameters<typeof failure>]>([
  ['is pending', 'kubernetes.io/kubelet-serving', [], undefined],
  ['is denied', 'kubernetes.io/kubelet-serving', ['Denied'], undefined],
  ['has failed already', 'kubernetes.io/kubelet-serving', ['Approved', 'Failed'], undefined],
  ['is signed', 'kubernetes.io/kubelet-serving', ['Approved'], 'PEM'],
  ["is for the tenant's own signer", 'example.com/kubernetes.io/a', ['Approved'], undefined],
])('leaves alone a request that %s', (_, ...request) => {
  expect(failure(...request)).toBeUndefined();
});
