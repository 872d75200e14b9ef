import { KubeError, type KubeClient } from '@ebbtide/controller-kit';
import { expect, it } from '@jest/globals';
import { evict } from './eviction';

const answered = (code: number, message: string, details?: { name: string }) => {
  const api = { call: () => Promise.reject(new KubeError('POST', { code, message, details })) };
  return evict(api as unknown as KubeClient, { metadata: { namespace: 'shop', name: 'web', uid: '1' } });
};

it.each([
  [429, "Cannot evict pod as it would violate the pod's disruption budget.", 'waiting'],
  [409, 'Precondition failed: UID in precondition: 1, UID in object meta: 2', 'waiting'],
  [403, 'DisruptedPods map too big - too many evictions not confirmed by PDB controller', 'waiting'],
  [403, 'pdb disruptions allowed is negative', 'waiting'],
  [429, 'admission webhook "w" denied the request: migrating', 'waiting'],
  [500, 'This pod has more than one PodDisruptionBudget', 'kept'],
  [400, 'admission webhook "w" denied the request', 'kept'],
  [500, 'Internal error occurred: failed calling webhook "w"', 'kept'],
  [422, "ValidatingAdmissionPolicy 'p' with binding 'b' denied request", 'kept'],
])('after %d "%s", the drain is %s', async (code, message, is) => {
  expect(await answered(code, message)).toEqual({ is, reason: `Pod shop/web can't be evicted: ${message}` });
});

it.each([
  [500, 'etcdserver: request timed out'],
  [500, 'etcdserver: leader changed'],
  [401, 'Unauthorized'],
  [504, "Timeout: couldn't update PodDisruptionBudget due to conflicts"],
])('%d "%s" says nothing about the pod, so it is thrown and the drain is retried', async (code, message) => {
  await expect(answered(code, message)).rejects.toMatchObject({ status: code });
});

it('counts a pod that is already gone as evicted', async () => {
  expect(await answered(404, 'pods "web" not found', { name: 'web' })).toBeUndefined();
});
