import { expect, it } from '@jest/globals';
import { planFor, pod } from '../testing';

const key = 'topology.kubernetes.io/zone';
const volume = {
  metadata: { name: 'disk' },
  spec: {
    nodeAffinity: {
      required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: ['b'] }] }] },
    },
  },
};
const late = {
  metadata: { name: 'late' },
  provisioner: 'example.com/disks',
  volumeBindingMode: 'WaitForFirstConsumer',
  allowedTopologies: [{ matchLabelExpressions: [{ key, values: ['c'] }] }],
};
const bound = { spec: { volumeName: 'disk' }, status: { phase: 'Bound' } };
const planWith = (
  pvc: object,
  more = {},
  source: object = { persistentVolumeClaim: { claimName: 'p-data' } },
) =>
  planFor({
    pods: [pod('p', '1', { volumes: [{ name: 'data', ...source }] })],
    volumeClaims: [{ metadata: { name: 'p-data' }, ...pvc }],
    volumes: [volume as any],
    storageClasses: [late as any],
    zones: ['a', 'b', 'c'],
    ...more,
  });

it('rents in the zone of a bound volume', () => {
  expect(planWith(bound).rent).toMatchObject([{ zone: 'b' }]);
});

it('rents where the class of a PersistentVolumeClaim that waits for its pod allows', () => {
  expect(planWith({ spec: { storageClassName: 'late' }, status: { phase: 'Pending' } }).rent).toMatchObject([
    { zone: 'c' },
  ]);
});

it('follows the PersistentVolumeClaim of an ephemeral volume, and does not wait for it to be made', () => {
  expect(planWith(bound, {}, { ephemeral: {} }).rent).toMatchObject([{ zone: 'b' }]);
  expect(planWith(bound, { volumeClaims: [] }, { ephemeral: {} }).rent).toHaveLength(1);
});

it.each<[string, object, object?]>([
  ['does not exist', { metadata: { name: 'other' } }],
  ['is being deleted', { metadata: { name: 'p-data', deletionTimestamp: 'x' } }],
  ['has lost its volume', { status: { phase: 'Lost' } }],
  ['is not bound', { status: { phase: 'Pending' } }],
  ['the volume of its PersistentVolumeClaim p-data', bound, { zones: ['a'] }],
])('rents nothing, and says "%s"', (...[reason, pvc, more]) => {
  expect(planWith(pvc, more)).toMatchObject({
    rent: [],
    unplaced: [{ reason: expect.stringContaining(reason) }],
  });
});
