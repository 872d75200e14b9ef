import { createHash } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { Secp256k1Keypair } from '@atproto/crypto';
import * as dagCbor from '@ipld/dag-cbor';
import { attestationCid, receiptBinding, sign, signersOf } from './attestation';

const CURVE_ORDER = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n;
const ALICE = 'did:web:alice.test';
const BOB = 'did:web:bob.test';
const key = await Secp256k1Keypair.create();
const record = { $type: 'test.record', payload: { uri: 'at://x', cid: 'y' }, note: null };
const signed = await sign(record, ALICE, key);
const [entry] = signed['signatures'] as any[];
const bytes = Buffer.from(entry.signature.$bytes, 'base64');
const withEntry = (changes: object) => ({ ...record, signatures: [{ ...entry, ...changes }] });

describe('attestations', () => {
  it('hash the record with the metadata and the repository under $sig', () => {
    const digest = createHash('sha256')
      .update(dagCbor.encode({ a: 1, $sig: { key: 'k', repository: ALICE } }))
      .digest('hex');
    const cid = attestationCid({ a: 1, signatures: [] }, { key: 'k', cid: 'c', signature: 's' }, ALICE);
    expect(Buffer.from(cid.bytes).toString('hex')).toBe(`01711220${digest}`);
  });

  it.each<[string, any]>([
    ['after a trip through JSON', JSON.parse(JSON.stringify(signed))],
    ['with padded base64', withEntry({ signature: { $bytes: bytes.toString('base64') } })],
    ['beside entries that are no good', { ...record, signatures: [null, { ...entry, key: 'x' }, entry] }],
  ])('hold %s', async (_, value) => {
    expect(await signersOf(value, ALICE)).toEqual([key.did()]);
  });

  it.each<[string, any]>([
    ['a changed field', { ...signed, note: 'x' }],
    ['an added field', { ...signed, more: 1 }],
    ['changed metadata', withEntry({ issuer: BOB })],
    ['added metadata', withEntry({ more: 1 })],
    ['a wrong cid', withEntry({ cid: 'bafy' })],
    ['a cut signature', withEntry({ signature: { $bytes: 'AAAA' } })],
    ['signatures that are no list', { ...record, signatures: entry }],
  ])('do not hold with %s', async (_, value) => {
    expect(await signersOf(value, ALICE)).toEqual([]);
  });

  it('do not hold in another repository', async () => {
    expect(await signersOf(signed, BOB)).toEqual([]);
  });

  it('do not hold in the high-S form', async () => {
    const highS = (CURVE_ORDER - BigInt(`0x${bytes.toString('hex', 32)}`)).toString(16).padStart(64, '0');
    const $bytes = Buffer.from(bytes.toString('hex', 0, 32) + highS, 'hex').toString('base64');
    expect(await signersOf(withEntry({ signature: { $bytes } }), ALICE)).toEqual([]);
  });
});

describe('receiptBinding', () => {
  const receipt = { accept: { uri: 'at://a', cid: 'b' } };
  const cid = receiptBinding(receipt, signed, ALICE);

  it('can be computed again from the finished receipt', async () => {
    expect(receiptBinding(await sign({ ...receipt, cid }, BOB, key), signed, ALICE)).toBe(cid);
  });

  it('differs for another receipt, accept or requester', () => {
    expect([
      receiptBinding({ ...receipt, more: 1 }, signed, ALICE),
      receiptBinding(receipt, { ...signed, more: 1 }, ALICE),
      receiptBinding(receipt, signed, BOB),
    ]).not.toContain(cid);
  });
});
