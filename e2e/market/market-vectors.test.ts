import { ECDH } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { parseDidKey } from '@atproto/crypto';
import * as market from '@ebbtide/market';
import { encode } from '@ipld/dag-cbor';
import { outsideFile } from '../support/shell';

const folder = outsideFile('data/market/vectors');
const read = (file: string) => JSON.parse(readFileSync(`${folder}/${file}`, 'utf8'));
const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString('hex');
const ORDER = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n;

/** As a standard PDS stores a record. */
const withCborBytes = (value: object) =>
  JSON.parse(JSON.stringify(value), (_, field) =>
    field?.$bytes ? new Uint8Array(Buffer.from(field.$bytes, 'base64')) : field,
  );

async function signatureFacts(value: any, repository: string) {
  const [entry] = value.signatures;
  const cid = market.attestationCid(value, entry, repository);
  const signers = await market.signersOf(value, repository);
  const signature = Buffer.from(entry.signature.$bytes, 'base64');
  return {
    repository,
    key: signers[0],
    publicKeyHex: ECDH.convertKey(
      parseDidKey(entry.key).keyBytes,
      'secp256k1',
      undefined,
      'hex',
      'compressed',
    ),
    preimageDagCborHex: hex(encode(market.attestedForm(value, entry, repository))),
    attestationCid: cid.toString(),
    signedBytesHex: hex(cid.bytes),
    attestationCidMatches: cid.toString() === entry.cid,
    signatureValid: signers.length === 1,
    lowS: BigInt(`0x${hex(signature.subarray(32))}`) <= ORDER / 2n,
    matchesInAnotherRepository: (await market.signersOf(value, 'did:plc:another')).length > 0,
  };
}

// The values in vectors.json were computed without our code or its libraries. Records that were captured from another
// implementation of the market are checked too, if they are present.
const own = JSON.parse(readFileSync(new URL('vectors.json', import.meta.url), 'utf8'));
const flows: [string, any[], number, unknown][] = [['our own flow', own.records, 2, own.expected]];
const cids: [string, { record: any; cid: string }][] = [['our own record', own.example]];
const keys: [string, any][] = [['our own inputs', own.keys]];
if (folder) {
  for (const flow of ['deno-flow-1', 'deno-flow-2'])
    flows.push([flow, read(`${flow}/atproto-records.json`), 7, read(`${flow}/expected.json`)]);
  for (const name of readdirSync(`${folder}/record-cids`)) {
    const { record } = read(`record-cids/${name}/request.json`);
    cids.push([name, { record, cid: read(`record-cids/${name}/response.json`).cid }]);
  }
  keys.push(['the captured inputs', read('derived-rkeys.json')]);
}

describe('test vectors', () => {
  it.each(flows)('give every expected value for %s', async (_, records, count, expected) => {
    const accept = records.find(({ collection }) => collection === market.NSID.accept);
    const computed = records.map(async ({ uri, cid, collection, value }) => ({
      uri,
      cid,
      cidMatchesWithBytesAsCborBytes: market.cidOf(withCborBytes(value)).toString() === cid,
      cidMatchesWithBytesAsJsonMap: market.cidOf(value).toString() === cid,
      ...(value.signatures && (await signatureFacts(value, market.authorOf({ uri })))),
      ...(collection === market.NSID.receipt && {
        receiptBindsAccept: market.receiptBinding(value, accept.value, accept.did) === value.cid,
      }),
    }));
    expect(records).toHaveLength(count);
    expect(await Promise.all(computed)).toEqual(expected);
  });

  it.each(cids)('give the expected CID for %s', (_, { record, cid }) => {
    expect(cids).toHaveLength(folder ? 4 : 1);
    expect(market.cidOf(record).toString()).toBe(cid);
  });

  it.each(keys)('give the expected record keys for %s', (_, { input, rkeys }) => {
    expect({
      bid: market.bidKey(input.bidderDid, { uri: input.rfpUri, cid: input.rfpCid }),
      receipt: market.receiptKey({ uri: input.acceptUri, cid: input.acceptCid }),
      terminated: market.eventKeys('terminated', input.receiptUri),
      onNetwork: market.eventKeys('onNetwork', input.receiptUri),
      hostKeys: market.eventKeys('hostKeys', input.receiptUri),
      requesterBadgeBlueKeys: market.keyBindingKey(input.requesterDid, input.keyId),
    }).toEqual(rkeys);
  });
});
