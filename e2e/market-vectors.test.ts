import { readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import * as market from '@ebbtide/market';
import { outsideFile } from './support/shell';

const folder = outsideFile('data/market/vectors');
const read = (file: string) => JSON.parse(readFileSync(`${folder}/${file}`, 'utf8'));

(folder ? describe : describe.skip)("another implementation's records", () => {
  it.each(['deno-flow-1', 'deno-flow-2'])(
    'in %s verify in their own repository and no other',
    async (flow) => {
      const records: any[] = read(`${flow}/atproto-records.json`);
      const signed = read(`${flow}/expected.json`).filter(({ key }: any) => key);
      expect(signed).toHaveLength(4);
      for (const { uri, key, repository } of signed) {
        const { value } = records.find((record) => record.uri === uri);
        expect(await market.signersOf(value, repository)).toEqual([key]);
        expect(await market.signersOf(value, 'did:plc:another')).toEqual([]);
      }
      const [accept, receipt] = [market.NSID.accept, market.NSID.receipt].map((nsid) =>
        records.find(({ collection }) => collection === nsid),
      );
      expect(market.receiptBinding(receipt.value, accept.value, accept.did)).toBe(receipt.value.cid);
    },
  );

  it('have the record keys that we compute', () => {
    const { input, rkeys } = read('derived-rkeys.json');
    expect(rkeys).toMatchObject({
      bid: market.bidKey(input.bidderDid, { uri: input.rfpUri, cid: input.rfpCid }),
      receipt: market.receiptKey({ uri: input.acceptUri, cid: input.acceptCid }),
      terminated: market.eventKeys('terminated', input.receiptUri),
      requesterBadgeBlueKeys: market.keyBindingKey(input.requesterDid, input.keyId),
    });
  });
});
