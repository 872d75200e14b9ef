import { expect, it } from '@jest/globals';
import * as fc from 'fast-check';
import { secretEntries } from '@ebbtide/sdk';
import { fromStored, toStored } from './values';

const throughJson = (stored: object) => JSON.parse(JSON.stringify(stored));

it('round-trips any bytes, including text that starts with the binary prefix', async () => {
  const lookalike = toStored(secretEntries([['k', Buffer.of(255)]]))['k'] as string;
  await fc.assert(
    fc.asyncProperty(
      fc.oneof(fc.uint8Array(), fc.string({ unit: 'binary' }), fc.constant(lookalike)),
      (value) => {
        const entries = secretEntries([['__proto__', value]]);
        expect(fromStored(throughJson(toStored(entries)))).toEqual(entries);
        return Promise.resolve();
      },
    ),
  );
});

it('stores text as it is, and other bytes as base64', () => {
  const { text, bytes } = toStored(
    secretEntries([
      ['text', '\uFEFF007'],
      ['bytes', Buffer.of(255, 0)],
    ]),
  );
  expect([text, (bytes as string).replace(/[\r\n]/g, '')]).toEqual(['\uFEFF007', '/wA=']);
});
