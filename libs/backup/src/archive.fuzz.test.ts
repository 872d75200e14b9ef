import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import { chunkSizes, cut, fuzz, mutatedBytes } from '#fuzz';
import { pack, unpack, type Entry } from './archive';
import { decrypt, encrypt, recipientOf, type Bytes } from './encryption';

const fixture = (name: string) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url));
const [file, key] = [fixture('format-1.age'), String(fixture('format-1.key')).trim()];
const recipient = await recipientOf(key);
const INVALID = { name: 'EbbtideError', code: 'invalid' };

async function* streamOf(bytes: Buffer, sizes = [Infinity]) {
  yield* cut(bytes, sizes);
}
const read = (packed: Bytes) => Array.fromAsync(unpack('cluster', packed));
const shown = (list: Entry[]) =>
  list.map(({ section, name, value }) => [section, name.toString('hex'), value.toString('hex')]);

const bytes = fc.uint8Array({ maxLength: 40 }).map((each) => Buffer.from(each));
const entries = fc.array(
  fc.record({ section: fc.string({ unit: 'grapheme', minLength: 1 }), name: bytes, value: bytes }),
  { maxLength: 5 },
);

fuzz(
  'a backup returns its entries, however it is cut',
  fc.tuple(entries, chunkSizes),
  async ([list, sizes]) => {
    const sealed = await buffer(encrypt(pack('cluster', list), recipient));
    expect(shown(await read(decrypt(streamOf(sealed, sizes), key)))).toEqual(shown(list));
  },
  10,
);

fuzz(
  'a backup that was altered or cut short is refused',
  fc.tuple(mutatedBytes(fc.constant(file)), chunkSizes),
  async ([altered, sizes]) => {
    if (!altered.equals(file))
      await expect(read(decrypt(streamOf(altered, sizes), key))).rejects.toMatchObject(INVALID);
  },
  40,
);

// age seals each 64 KiB by itself.
const CHUNK = 65_536 + 16;
const long = await buffer(encrypt(streamOf(Buffer.alloc(3 * 65_536)), recipient));
const head = long.subarray(0, -3 * CHUNK);
const chunks = cut(long.subarray(head.length), [CHUNK]);

fuzz(
  'a backup whose sealed chunks were dropped, repeated or moved is refused',
  fc.array(fc.nat(2), { maxLength: 4 }),
  async (order) => {
    const altered = Buffer.concat([head, ...order.map((index) => chunks[index]!)]);
    if (order.join() !== '0,1,2')
      await expect(buffer(decrypt(streamOf(altered), key))).rejects.toMatchObject(INVALID);
  },
  8,
);

const sample = ['a', 'b', 'c'].map((name) => ({
  section: 'data',
  name: Buffer.from(name),
  value: Buffer.from('one'),
}));
const packed = await buffer(pack('cluster', sample));

fuzz(
  'a mutated archive is refused, or gives entries that are all of it',
  fc.tuple(mutatedBytes(fc.constant(gunzipSync(packed))), chunkSizes),
  async ([plain, sizes]) => {
    const list = await read(streamOf(gzipSync(plain), sizes)).catch((error) =>
      expect(error).toMatchObject(INVALID),
    );
    // A section that is not UTF-8 is unknown to every reader.
    if (!list || list.some(({ section }) => section.includes('\uFFFD'))) return;
    const body = (all: Buffer) => all.toString('hex', all.indexOf('\n'));
    expect(body(gunzipSync(await buffer(pack('cluster', list))))).toBe(body(plain));
  },
  60,
);

fuzz(
  'mutated compression is refused, or changes no entry',
  mutatedBytes(fc.constant(packed)),
  async (altered) => {
    const list = await read(streamOf(altered)).catch((error) => expect(error).toMatchObject(INVALID));
    if (list) expect(shown(list)).toEqual(shown(sample));
  },
  40,
);
