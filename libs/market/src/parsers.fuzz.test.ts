import { Secp256k1Keypair } from '@atproto/crypto';
import { expect, it } from '@jest/globals';
import * as fc from 'fast-check';
import { fuzz, mutatedJson, mutatedText } from '#fuzz';
import { sign, signersOf } from './attestation';
import { bodyOf, Invalid, parseAs, XrpcError } from './errors';
import {
  Bids,
  Offerings,
  parseAtUri,
  RbacGrants,
  Receipts,
  Vms,
  type Collection,
  type RecordValue,
} from './records';
import { formatSize, parseSize } from './sizes';
import { SUBJECT_TEMPLATE, workloadSubject } from './workload-subject';

function unlessInvalid<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Invalid) return undefined;
    throw error;
  }
}

const did = `did:plc:${'a'.repeat(24)}`;
const ref = { uri: `at://${did}/a.b.rfp/3k`, cid: 'bafy' };

fuzz(
  'a mutated at-uri is refused, or is exactly an author, a collection and a key',
  mutatedText(fc.constantFrom(ref.uri, 'at://did:web:a.test%3A8443/a.b/k', 'at://did:web:a/b/.k'), [
    '/',
    '..',
    '@',
  ]),
  (uri) => {
    const parts = unlessInvalid(() => parseAtUri(uri));
    if (!parts) return;
    expect(uri.split('/')).toEqual(['at:', '', parts.did, parts.nsid, parts.rkey]);
    expect(parts.rkey).not.toMatch(/^\.{0,2}$|[\s?#%]/);
  },
  300,
);

const RECORDS: [Collection<unknown>, object][] = [
  [Offerings, { appliesTo: ['vm'], endpoints: [{ kind: 'xrpc', address: did }], maxCpus: 4, maxMem: '4G' }],
  [Vms, { role: 'node', cpus: 2, mem: '4G', user_data: '#cloud-config\n' }],
  [Bids, { rfp: ref, payload: ref, config: ref }],
  [Receipts, { rfp: ref, bid: ref, accept: ref, cid: 'bafy' }],
  [RbacGrants, { roles: { node: { definition: { iss: 'a', aud: 'b', sub: 'c' } } } }],
];

it.each(RECORDS)('reads sample record %# whole', ({ schema }, valid) => {
  expect(parseAs(schema, valid, 'A sample')).toEqual(valid);
});

// The schemas drop this one key, and a signature over it then fails.
const withoutProto = (value: unknown) =>
  JSON.parse(JSON.stringify(value), (key, each) => (key === '__proto__' ? undefined : each));

fuzz(
  'a mutated record is refused, or keeps every field',
  fc.oneof(
    ...RECORDS.map(([{ schema }, valid]) =>
      mutatedJson(fc.constant(valid)).map((value) => ({ value, read: () => parseAs(schema, value, 'It') })),
    ),
  ),
  ({ value, read }) => {
    const record = unlessInvalid(read);
    if (record) expect(withoutProto(record)).toEqual(withoutProto(value));
  },
);

const signed = await sign(
  { rfp: ref, cost: 2, tags: ['a'] },
  did,
  await Secp256k1Keypair.import('01'.repeat(32)),
);

it('finds the signer of a record that was not altered', async () => {
  expect(await signersOf(signed, did)).toHaveLength(1);
});

fuzz(
  'a record that was altered has no signer',
  mutatedJson(fc.constant(signed)),
  async (value) => {
    const record = Object(value) as RecordValue;
    const content = (each: RecordValue) => JSON.stringify({ ...each, signatures: undefined });
    if ((await signersOf(record, did)).length > 0) expect(content(record)).toBe(content(signed));
  },
  40,
);

fuzz(
  "a peer's refusal becomes a short error",
  mutatedJson(fc.constant({ error: 'No', message: 'x'.repeat(999) })),
  (body) => {
    const read = () => bodyOf({ status: 400, body }, 'It');
    expect(read).toThrow(XrpcError);
    expect(read).toThrow(/^[^]{1,330}$/);
  },
  30,
);

fuzz('a size comes back, rounded up to a mebibyte', fc.integer({ min: 1, max: 2 ** 44 }), (bytes) => {
  expect(parseSize(formatSize(bytes))).toBe(Math.ceil(bytes / 2 ** 20));
});

fuzz(
  'a mutated size is refused, or is whole mebibytes that can be written and read again',
  mutatedText(
    fc.nat(2 ** 31 - 1).map((kibibytes) => formatSize(kibibytes * 1_024)),
    ['K', 'g', 'T', 'iB'],
  ),
  (text) => {
    const size = parseSize(text);
    if (size === undefined) return;
    expect(Number.isInteger(size) && size >= 0).toBe(true);
    if (size < 1e12) expect(parseSize(formatSize(size * 2 ** 20))).toBe(size);
  },
);

fuzz(
  "a bidder's template is refused, or gives two roles two subjects",
  fc.tuple(
    mutatedText(fc.constant(SUBJECT_TEMPLATE), ['{', '}', '{role}', '$&']),
    mutatedText(fc.constant('node'), ['{actx}', '$&', "$'"]),
  ),
  ([template, role]) => {
    const subject = (each: string) =>
      unlessInvalid(() => workloadSubject(template, { bidder: did, requester: did, role: each }));
    if (subject(role) === undefined) return;
    expect(subject(role)).toContain(role);
    if (role !== 'node') expect(subject(role)).not.toBe(subject('node'));
  },
);
