import { createHash } from 'node:crypto';
import { Secp256k1Keypair, verifySignature } from '@atproto/crypto';
import * as dagCbor from '@ipld/dag-cbor';
import { CID } from 'multiformats/cid';
import { create as createDigest } from 'multiformats/hashes/digest';
import * as z from 'zod';
import type { RecordValue } from './records';

const SHA_256 = 0x12;
const MAX_SIGNATURES = 8;

const inlineSignature = z.looseObject({
  key: z.string(),
  cid: z.string(),
  signature: z.object({ $bytes: z.string() }),
  uri: z.never().optional(),
});

/** A new secp256k1 key for signing records, in hexadecimal. */
export async function generateAttestationKey(): Promise<string> {
  return Buffer.from(await (await Secp256k1Keypair.create({ exportable: true })).export()).toString('hex');
}

/** What a signature covers: the record, the metadata, and the repository, so that it can't be replayed in another. */
export function attestedForm(record: RecordValue, metadata: RecordValue, repository: string): RecordValue {
  return { ...without(record, 'signatures'), $sig: { ...without(metadata, 'cid', 'signature'), repository } };
}

/**
 * The content hash (CID) of a value exactly as given: `{$bytes}` is encoded as a map, and only a Uint8Array as bytes.
 */
export function cidOf(value: RecordValue): CID {
  const digest = createHash('sha256').update(dagCbor.encode(value)).digest();
  return CID.createV1(dagCbor.code, createDigest(SHA_256, digest));
}

export function attestationCid(record: RecordValue, metadata: RecordValue, repository: string): CID {
  return cidOf(attestedForm(record, metadata, repository));
}

/** The `cid` by which a receipt is bound to one accept in the requester's repository. */
export function receiptBinding(receipt: RecordValue, accept: RecordValue, requester: string): string {
  return attestationCid(accept, without(receipt, 'signatures'), requester).toString();
}

export async function sign(
  record: RecordValue,
  repository: string,
  key: Secp256k1Keypair,
): Promise<RecordValue> {
  const metadata = { $type: 'network.attested.signature', key: key.did(), issuer: repository };
  const cid = attestationCid(record, metadata, repository);
  const $bytes = Buffer.from(await key.sign(cid.bytes))
    .toString('base64')
    .replace(/=+$/, '');
  return { ...record, signatures: [{ ...metadata, cid: cid.toString(), signature: { $bytes } }] };
}

/** The did:keys whose inline signatures on the record are valid. */
export async function signersOf(record: RecordValue, repository: string): Promise<string[]> {
  const entries: unknown[] = Array.isArray(record['signatures']) ? record['signatures'] : [];
  const signers: string[] = [];
  for (const candidate of entries.slice(0, MAX_SIGNATURES)) {
    const entry = inlineSignature.safeParse(candidate).data;
    if (entry && (await isValid(entry, record, repository).catch(() => false))) signers.push(entry.key);
  }
  return signers;
}

async function isValid(
  entry: z.infer<typeof inlineSignature>,
  record: RecordValue,
  repository: string,
): Promise<boolean> {
  const cid = attestationCid(record, entry, repository);
  const signature = new Uint8Array(Buffer.from(entry.signature.$bytes, 'base64'));
  return cid.toString() === entry.cid && verifySignature(entry.key, cid.bytes, signature);
}

function without(record: RecordValue, ...fields: string[]): RecordValue {
  return Object.fromEntries(Object.entries(record).filter(([field]) => !fields.includes(field)));
}
