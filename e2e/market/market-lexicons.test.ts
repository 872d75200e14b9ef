import { globSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { jsonToLex, Lexicons } from '@atproto/lexicon';
import * as market from '@ebbtide/market';
import { pod, TestCluster } from '../support/cluster';
import { readerOf } from '../support/market';
import { eventually, outsideFile } from '../support/shell';
import { Stack } from '../support/stack';
import { ownLexicons } from './lexicons';

const folder = outsideFile('data/market/lexicons');
/** Our own lexicons, and the market's published ones if they are present. */
const lexiconSets = [new Lexicons(ownLexicons())];
if (folder) {
  const documents = globSync(`${folder}/**/*.json`).map((file) => JSON.parse(readFileSync(file, 'utf8')));
  lexiconSets.push(new Lexicons(documents.filter(({ defs }) => defs.main.type !== 'procedure')));
}
const validate = (lexicons: Lexicons, value: any) =>
  lexicons.assertValidRecord(value.$type, jsonToLex(value));
const stack = await Stack.open();
const reader = readerOf(stack);
const { NSID } = market;
const collections: market.Collection<any>[] = Object.values(market).filter(
  (each: any) => each?.schema,
) as any;

describe('the records of one rented node', () => {
  const records = new Map<string, any>();
  let cluster: TestCluster;

  /** Keeps a record, and every record that it refers to. */
  async function gather(uri: string) {
    if (records.has(uri)) return;
    const { did, nsid, rkey } = market.parseAtUri(uri);
    const { value } = (await reader.find(
      did,
      collections.find((each) => each.nsid === nsid)!,
      rkey,
    ))!;
    records.set(uri, value);
    for (const field of Object.values<any>(value)) if (field?.uri) await gather(field.uri);
    for (const { key } of value.signatures ?? [])
      await gather(`at://${did}/${NSID.keyBinding}/${market.keyBindingKey(did, key)}`);
  }

  beforeAll(async () => {
    cluster = await TestCluster.create(stack, 'lexicons', '--hold', '0');
    await cluster.apply(pod('app'));
    await cluster.untilReady('app');
    const [{ bidder, accept: uri }] = await cluster.guests();
    const accept = (await reader.find(stack.account, market.Accepts, market.parseAtUri(uri).rkey))!;
    const receipt = `at://${bidder}/${NSID.receipt}/${market.receiptKey(accept)}`;
    const event = (kind: market.EventKind) =>
      `at://${bidder}/${NSID.event}/${market.eventKeys(kind, receipt).event}`;
    await eventually(() => gather(event('onNetwork')));
    // The grant is deleted with the release.
    await gather(`at://${stack.account}/${NSID.rbac}/${market.rbacKey(uri)}`);

    await cluster.kubectl('delete', 'pod', 'app');
    await cluster.untilNoNodes();
    await gather(
      `at://${stack.account}/${NSID.event}/release-${market.receiptKey((await reader.find(bidder, market.Receipts, market.receiptKey(accept)))!)}`,
    );
    await gather(event('terminated'));
    for (const nsid of [NSID.offering, NSID.heartbeat]) await gather(`at://${bidder}/${nsid}/self`);
  });
  afterAll(() => cluster.delete());

  it('are valid, in both repositories', () => {
    const kinds = [...records.values()].map(({ $type }) => $type.split('.').at(-1));
    expect(kinds.sort().join(' ')).toBe(
      'accept badgeBlueKeys badgeBlueKeys bid delete event event event free heartbeat offering onNetwork rbac receipt rfp simple terminated vm',
    );
    for (const lexicons of lexiconSets) for (const value of records.values()) validate(lexicons, value);
  });

  it.each<[string, object, string]>([
    [NSID.receipt, { accept: undefined }, 'must have the property "accept"'],
    [NSID.vm, { cpus: '2' }, 'cpus must be an integer'],
    [NSID.vmTerminated, { observedAt: 'yesterday' }, 'observedAt must be'],
    [NSID.bid, { signatures: [{ $type: 'network.attested.signature' }] }, 'must have the property "key"'],
  ])('would not be, if a %s had %j', (nsid, change, fault) => {
    const value = [...records.values()].find(({ $type }) => $type === nsid);
    for (const lexicons of lexiconSets)
      expect(() => validate(lexicons, { ...value, ...change })).toThrow(fault);
  });
});
