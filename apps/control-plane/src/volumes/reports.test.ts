import { expect, it } from '@jest/globals';
import type { Volume, VolumeStatus } from '@ebbtide/sdk';
import { volumeReports } from './reports';
import type { StoredPvc } from './stored-pvcs';

const claim = (name: string, more: Partial<StoredPvc> = {}): StoredPvc => ({
  namespace: 'default',
  name,
  uid: name,
  phase: 'Bound',
  deleting: false,
  scratch: false,
  ...more,
});
const volume = (handle: string, name: string, status: VolumeStatus = { capacity: 10 }, metadata = {}) =>
  ({ metadata, spec: { handle, size: 20, claim: { namespace: 'default', name } }, status }) as Volume;
const reports = (pvcs: StoredPvc[], volumes: Volume[], complete = true) =>
  volumeReports({ pvcs, complete }, volumes, ({ spec }) => (spec.handle === 'pvc-db' ? 'node1' : undefined));
const rows = (...given: Parameters<typeof reports>) =>
  reports(...given).map((each) => `${each.claim} ${each.state} ${each.handle ?? '-'}`);

it('joins a PersistentVolumeClaim with its volume, whose granted size counts', () => {
  const problem = { reason: 'DiskFull', message: 'The disk is full.' } as const;
  expect(
    reports(
      [claim('db', { handle: 'pvc-db', storageClass: 'durable', requestedBytes: 30, bytes: 5 })],
      [volume('pvc-db', 'db', { capacity: 10, usedBytes: 3, refusal: 'Over the quota.', problem })],
    ),
  ).toEqual([
    {
      namespace: 'default',
      claim: 'db',
      storageClass: 'durable',
      state: 'Bound',
      dataEndsWithNode: false,
      handle: 'pvc-db',
      requestedBytes: 30,
      bytes: 10,
      usedBytes: 3,
      node: 'node1',
      refusal: 'Over the quota.',
      problem: 'The disk is full.',
    },
  ]);
});

it('flags scratch volumes, and lists those of other provisioners plainly', () => {
  const common = { namespace: 'default', state: 'Bound' };
  expect(reports([claim('tmp', { scratch: true }), claim('nfs', { bytes: 7 })], [])).toEqual([
    { ...common, claim: 'nfs', dataEndsWithNode: false, bytes: 7 },
    { ...common, claim: 'tmp', dataEndsWithNode: true },
  ]);
});

it('says why a PersistentVolumeClaim is Pending, by its annotation or by its volume', () => {
  const pending = [claim('a', { phase: 'Pending', refusal: 'No Block.' }), claim('b', { phase: 'Pending' })];
  expect(
    reports(pending, [volume('pvc-b', 'b', { refusal: 'Over the quota.' })]).map(({ refusal }) => refusal),
  ).toEqual(['No Block.', 'Over the quota.']);
});

it.each<[string, Parameters<typeof reports>, string[]]>([
  [
    'a retained volume apart from a new PersistentVolumeClaim of the same name',
    [[claim('db', { phase: 'Pending', uid: 'new' })], [volume('pvc-old', 'db')]],
    ['db Pending -', 'db Retained pvc-old'],
  ],
  [
    'a volume with the PersistentVolumeClaim that has it now',
    [[claim('a', { phase: 'Lost' }), claim('b', { handle: 'pvc-a' })], [volume('pvc-a', 'a')]],
    ['a Lost -', 'b Bound pvc-a'],
  ],
  ['no volume for a handle that the cluster lacks', [[claim('a', { handle: 'pvc-x' })], []], ['a Bound -']],
  [
    'what is being deleted',
    [[claim('a', { deleting: true })], [volume('pvc-b', 'b', {}, { deletionTimestamp: 'now' })]],
    ['a Terminating -', 'b Terminating pvc-b'],
  ],
  ['no volume as retained past the limit', [[], [volume('pvc-z', 'z')], false], ['z Unknown pvc-z']],
])('lists %s', (_, given, expected) => {
  expect(rows(...given)).toEqual(expected);
});
