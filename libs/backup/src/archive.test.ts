import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, it } from '@jest/globals';
import { pack, unpack, type Entry } from './archive';
import { decrypt, encrypt, generateKey, recipientOf, type Bytes } from './encryption';

const key = await generateKey();
const recipient = await recipientOf(key);
const entry = (name: string, value: Buffer): Entry => ({ section: 'data', name: Buffer.from(name), value });
const entries = [
  entry('a', randomBytes(150_000)),
  entry('empty', Buffer.alloc(0)),
  entry('z', Buffer.from('last')),
];
const file = await buffer(encrypt(pack('cluster', entries), recipient));
/** Where age's header and nonce end, and how long each of its chunks is. */
const PAYLOAD = file.indexOf('\n', file.indexOf('\n--- ') + 1) + 1 + 16;
const CHUNK = 65_536 + 16;

async function* inPieces(bytes: Buffer, size = 10_000) {
  for (let start = 0; start < bytes.length; start += size)
    yield await Promise.resolve(bytes.subarray(start, start + size));
}

async function read(packed: Bytes) {
  const found: string[] = [];
  for await (const { section, name, value } of unpack('cluster', packed))
    found.push(`${section} ${String(name)} ${value.toString('hex')}`);
  return found;
}

const open = (bytes: Buffer, using = key) => read(decrypt(inPieces(bytes), using));

describe('a backup file', () => {
  it('returns what went in', async () => {
    expect(await open(file)).toEqual([
      `data a ${entries[0]!.value.toString('hex')}`,
      'data empty ',
      'data z 6c617374',
    ]);
  });

  it('of a cluster has format 1, which is all that the first released `ebb` saves', async () => {
    expect(String(gunzipSync(await buffer(pack('cluster', []))))).toMatch(/^ebbtide-backup 1 cluster\n/);
  });

  it('of format 1 always opens', async () => {
    const fixture = (name: string) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url));
    expect(await open(fixture('format-1.age'), String(fixture('format-1.key')).trim())).toEqual([
      'cluster  7b7d',
      'data configmaps/default/a 00ff',
    ]);
  });

  it.each([
    ['the first line', 10],
    ['the header', 60],
    ['the nonce', PAYLOAD - 5],
    ['the start of the payload', PAYLOAD],
    ['the middle of a chunk', PAYLOAD + 100],
    ['the end of a chunk', PAYLOAD + CHUNK],
    ['the end of the last whole chunk', PAYLOAD + 2 * CHUNK],
    ['the last tag', file.length - 1],
  ])('is refused when cut at %s', async (_, length) => {
    await expect(open(file.subarray(0, length))).rejects.toThrow('truncated');
  });

  it('is refused when a bit of its header or of any chunk is flipped', async () => {
    const header = Array.from({ length: PAYLOAD }, (_, index) => index);
    for (const offset of [...header, PAYLOAD, PAYLOAD + CHUNK + 7, file.length - 1]) {
      const altered = Buffer.from(file);
      altered[offset]! ^= 1;
      await expect(open(altered)).rejects.toThrow('altered');
    }
  });

  it('is refused when it is longer, or lacks a chunk', async () => {
    await expect(open(Buffer.concat([file, Buffer.of(0)]))).rejects.toThrow('altered');
    await expect(
      open(Buffer.concat([file.subarray(0, PAYLOAD), file.subarray(PAYLOAD + CHUNK)])),
    ).rejects.toThrow('altered');
  });

  it('is told from an empty file, another kind of file and one with another key', async () => {
    await expect(open(Buffer.alloc(0))).rejects.toThrow('is empty');
    await expect(open(Buffer.from('apiVersion: v1\nkind: Config\n'))).rejects.toThrow('not a backup');
    await expect(open(file, await generateKey())).rejects.toThrow('made with another key');
  });

  it('is not searched for ever for the end of its header', async () => {
    async function* endless() {
      for (;;) yield await Promise.resolve(Buffer.alloc(65_536, 'a'));
    }
    await expect(read(decrypt(endless(), key))).rejects.toThrow('not a backup');
  });

  it('fails with the failure of its source, in writing and in reading', async () => {
    async function* failing<T>(first: T) {
      yield await Promise.resolve(first);
      throw new Error('The disk is gone.');
    }
    await expect(buffer(encrypt(pack('cluster', failing(entries[0]!)), recipient))).rejects.toThrow(
      'disk is gone',
    );
    await expect(read(decrypt(failing(file.subarray(0, 70_000)), key))).rejects.toThrow('disk is gone');
  });
});

describe('an archive', () => {
  const readPlain = (...parts: (string | Buffer)[]) =>
    read(inPieces(gzipSync(Buffer.concat(parts.map((part) => Buffer.from(part))))));

  it('is refused wherever it is cut, before or after compression', async () => {
    const packed = await buffer(pack('cluster', entries.slice(1)));
    for (let length = 0; length < packed.length; length++)
      await expect(read(inPieces(packed.subarray(0, length)))).rejects.toThrow('damaged');
    const plain = gunzipSync(packed);
    for (let length = 0; length < plain.length; length++)
      await expect(readPlain(plain.subarray(0, length))).rejects.toThrow('ends early');
    await expect(readPlain(plain, 'x')).rejects.toThrow('goes on after its end');
  });

  it('is refused if its format is newer, or its kind is another', async () => {
    await expect(readPlain('ebbtide-backup 3 cluster\n')).rejects.toThrow('format 3');
    await expect(readPlain('ebbtide-backup 1 installation\n')).rejects.toThrow(
      '`ebb local restore` restores it',
    );
    await expect(readPlain('x'.repeat(100))).rejects.toThrow('not a backup');
  });

  it('is refused if an entry claims to be huge', async () => {
    await expect(readPlain('ebbtide-backup 1 cluster\n', Buffer.alloc(12, 255))).rejects.toThrow(
      'an entry has more',
    );
  });
});
