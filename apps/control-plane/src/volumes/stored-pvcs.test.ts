import { Readable } from 'node:stream';
import { fieldAt } from '@ebbtide/etcd';
import { MAX_LISTED_CLAIMS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { readPvcs } from './stored-pvcs';

/** As kube-apiserver 1.34 stored them in etcd. */
const CAPTURED = {
  'persistentvolumeclaims/default/bare':
    'azhzAAobCgJ2MRIVUGVyc2lzdGVudFZvbHVtZUNsYWltErIBCnEKBGJhcmUSABoHZGVmYXVsdCIAKiQ4ZjZlMGNlYi1kNWY5LTQzNTAtYTdhOS1lNjQ0MWQ3YTJlMTYyADgAQggI7IfX2QYQAEoICOyH19kGEABQAHIca3ViZXJuZXRlcy5pby9wdmMtcHJvdGVjdGlvbhIyCg1SZWFkV3JpdGVPbmNlEhMSEQoHc3RvcmFnZRIGCgQ1MDBNGgAyCkZpbGVzeXN0ZW0aCQoHUGVuZGluZxoAIgA=',
  'persistentvolumeclaims/default/data-db-0':
    'azhzAAobCgJ2MRIVUGVyc2lzdGVudFZvbHVtZUNsYWltEoMDCpICCglkYXRhLWRiLTASABoHZGVmYXVsdCIAKiRmODFjYzA2NS1mMjQ0LTQzNjUtYjdiOS0zN2YyNjM5MDM1ZWQyADgAQggI7IfX2QYQAFoJCgNhcHASAmRiYgYKAWESAWJiIQoTZWJidGlkZS5kZXYvcmVmdXNlZBIKVG9vIGxhcmdlLmIvCiJ2b2x1bWUua3ViZXJuZXRlcy5pby9zZWxlY3RlZC1ub2RlEglkZXYtbm9kZTFiPwoodm9sdW1lLmt1YmVybmV0ZXMuaW8vc3RvcmFnZS1wcm92aXNpb25lchITdm9sdW1lcy5lYmJ0aWRlLmRldnIca3ViZXJuZXRlcy5pby9wdmMtcHJvdGVjdGlvbhJRCg1SZWFkV3JpdGVPbmNlEiQKEAoHc3RvcmFnZRIFCgM5R2kSEAoHc3RvcmFnZRIFCgMyR2kaBW1vdmVkKgdkdXJhYmxlMgpGaWxlc3lzdGVtGhkKBUJvdW5kGhAKB3N0b3JhZ2USBQoDMUdpGgAiAA==',
  'persistentvolumes/moved':
    'azhzAAoWCgJ2MRIQUGVyc2lzdGVudFZvbHVtZRKzAgqWAQoFbW92ZWQSABoAIgAqJDg4ZWMwZjJiLTRhNDktNDk3MC04YmQ4LTE4MWVmNzNlMmNjYjIAOABCCAjsh9fZBhAAYjYKH3B2Lmt1YmVybmV0ZXMuaW8vcHJvdmlzaW9uZWQtYnkSE3ZvbHVtZXMuZWJidGlkZS5kZXZyG2t1YmVybmV0ZXMuaW8vcHYtcHJvdGVjdGlvbhJ/ChAKB3N0b3JhZ2USBQoDMUdpEkayAUMKE3ZvbHVtZXMuZWJidGlkZS5kZXYSKHB2Yy0xMTExMTExMS0yMjIyLTMzMzMtNDQ0NC01NTU1NTU1NTU1NTUYACIAGg1SZWFkV3JpdGVPbmNlKgZSZXRhaW4yAEIKRmlsZXN5c3RlbRoXCgdQZW5kaW5nEgAaACIICOyH19kGEAAaACIA',
  'storageclasses/fast':
    'azhzAAohChFzdG9yYWdlLms4cy5pby92MRIMU3RvcmFnZUNsYXNzEmoKQAoEZmFzdBIAGgAiACokYzkyMjZkYzItMWUzYy00MTcxLTk2YjMtOTlhOTI5ODZjM2VhMgA4AEIICOyH19kGEAASE2ViYnRpZGUuZGV2L3NjcmF0Y2giBkRlbGV0ZToJSW1tZWRpYXRlGgAiAA==',
};
const STORED = Object.entries(CAPTURED).map(([key, value]): Entry => [key, Buffer.from(value, 'base64')]);

type Entry = [key: string, value: Buffer];

function pvcsIn(entries: Entry[]) {
  async function* read(prefix: string) {
    const within = entries.filter(([key]) => `/tenant/${key}`.startsWith(`${prefix}/`));
    yield* Readable.from(within.map(([key, value]) => ({ key: Buffer.from(key), value, leased: false })));
  }
  return readPvcs({ read }, '/tenant');
}

/** Replaces a string field of the objects under a key, and corrects the lengths of the messages around it. */
function edited(entries: Entry[], start: string, path: number[], text: string): Entry[] {
  const varint = (value: number): number[] =>
    value < 128 ? [value] : [(value % 128) + 128, ...varint(value >> 7)];
  // The first of two fields with one number is the one that is read.
  const put = (message: Buffer | undefined, [number, ...inner]: number[]): Buffer => {
    if (number === undefined) return Buffer.from(text);
    const field = put(fieldAt(message, number), inner);
    return Buffer.from([...varint(number * 8 + 2), ...varint(field.length), ...field, ...(message ?? [])]);
  };
  return entries.map(([key, value]) => [
    key,
    key.startsWith(start)
      ? Buffer.concat([value.subarray(0, 4), put(value.subarray(4), [2, ...path])])
      : value,
  ]);
}

const CLAIM = 'persistentvolumeclaims/default/data-db-0';
const second = async (entries: Entry[]) => (await pvcsIn(entries)).pvcs[1];

it('reads what a real API server stored', async () => {
  expect(await pvcsIn(STORED)).toEqual({
    complete: true,
    pvcs: [
      {
        namespace: 'default',
        name: 'bare',
        uid: '8f6e0ceb-d5f9-4350-a7a9-e6441d7a2e16',
        phase: 'Pending',
        deleting: true,
        scratch: false,
        requestedBytes: 500_000_000,
      },
      {
        namespace: 'default',
        name: 'data-db-0',
        uid: 'f81cc065-f244-4365-b7b9-37f2639035ed',
        phase: 'Bound',
        deleting: false,
        storageClass: 'durable',
        scratch: false,
        handle: 'pvc-11111111-2222-3333-4444-555555555555',
        requestedBytes: 2 * 2 ** 30,
        bytes: 2 ** 30,
        refusal: 'Too large.',
      },
    ],
  });
});

it.each([
  ['its class is data-ends-with-node', edited(STORED, CLAIM, [2, 5], 'data-ends-with-node')],
  ['its class has the scratch provisioner', edited(STORED, CLAIM, [2, 5], 'fast')],
  [
    'that provisioner made its PersistentVolume',
    edited(STORED, 'persistentvolumes/', [1, 12, 2], 'ebbtide.dev/scratch'),
  ],
])('takes a PersistentVolumeClaim for scratch if %s', async (_, entries) => {
  expect(await second(entries)).toMatchObject({ scratch: true });
});

it.each([
  ['is not bound', edited(STORED, CLAIM, [3, 1], 'Pending')],
  ["has another driver's volume", edited(STORED, 'persistentvolumes/', [2, 2, 22, 1], 'nfs.csi.k8s.io')],
])('finds no handle for a PersistentVolumeClaim that %s', async (_, entries) => {
  expect(await second(entries)).toMatchObject({ name: 'data-db-0', handle: undefined });
});

it('leaves out a size that is too large to read', async () => {
  const entries = edited(STORED, CLAIM, [2, 2, 2, 2, 1], '1e999');
  expect(await second(entries)).toMatchObject({ requestedBytes: undefined, bytes: 2 ** 30 });
});

it.each([
  [MAX_LISTED_CLAIMS, true],
  [MAX_LISTED_CLAIMS + 1, false],
])('says whether its list of %i is complete', async (count, expected) => {
  const { pvcs, complete } = await pvcsIn(Array(count).fill(STORED[0]));
  expect([pvcs.length, complete]).toEqual([MAX_LISTED_CLAIMS, expected]);
});
