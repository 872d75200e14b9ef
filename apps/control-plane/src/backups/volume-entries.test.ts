import { Readable } from 'node:stream';
import { describe, expect, it } from '@jest/globals';
import { blockEntry, type Entry } from '@ebbtide/backup';
import { DURABLE } from '@ebbtide/sdk';
import { BLOCK_BYTES } from '@ebbtide/volumes';
import { ArchiveCursor, volumeEntry, volumeIn } from './volume-entries';

const [A = '', B = '', C = ''] = ['a', 'b', 'c'].map((letter) => `pvc-${letter.repeat(36)}`);
const size = 16 * BLOCK_BYTES;
const claim = { namespace: 'default', name: 'data' };
const entry = (section: string, name: string, value = '') => ({
  section,
  name: Buffer.from(name),
  value: Buffer.from(value),
});
const described = (more = {}, handle = A) =>
  entry('volume', handle, JSON.stringify({ size, claim, hasImage: true, ...more }));
const data = Buffer.alloc(BLOCK_BYTES, 1);
const block = (handle: string, index: number) => blockEntry(handle, index, data);

describe("a volume's description", () => {
  it('comes back with the larger of its capacity and its image', () => {
    const volume = { spec: { handle: A, claim, size: 9 * size }, status: { capacity: 2 * size } };
    const images = [undefined, { size }, { size: 3 * size }];
    expect(images.map((image) => volumeIn(volumeEntry({ volume, image } as never)))).toEqual([
      { handle: A, claim, size: 2 * size, hasImage: false },
      { handle: A, claim, size: 2 * size, hasImage: true },
      { handle: A, claim, size: 3 * size, hasImage: true },
    ]);
  });

  it('brings in no other field', () => {
    const padded = described({ handle: B, attachment: {}, claim: { ...claim, uid: 'x' } });
    expect(volumeIn(padded)).toEqual({ handle: A, size, claim, hasImage: true });
  });

  it.each<[string, Entry]>([
    ['a path as its handle', described({}, `../${A}`)],
    ['text that is not JSON', entry('volume', A, '{')],
    ['null', entry('volume', A, 'null')],
    ['a size in quotes', described({ size: String(size) })],
    ['a size that is too small', described({ size: BLOCK_BYTES })],
    ['a size that is too large', described({ size: DURABLE.maxBytes + BLOCK_BYTES })],
    ['a part of a block', described({ size: size + 512 })],
    ['a null claim', described({ claim: null })],
    ['a path as its namespace', described({ claim: { ...claim, namespace: 'a/b' } })],
    ['an endless name', described({ claim: { ...claim, name: 'x'.repeat(254) } })],
    ['no hasImage', described({ hasImage: undefined })],
  ])('is refused with %s', (_, given) => {
    expect(() => volumeIn(given)).toThrow("a volume's description is not valid");
  });
});

describe('an archive', () => {
  async function read(rest: Iterable<Entry>) {
    function* entries() {
      yield* [A, B, C].map((handle) => described({}, handle));
      yield* rest;
    }
    const cursor = new ArchiveCursor(Readable.from(entries()));
    const indexes = [];
    for (const each of await Array.fromAsync(cursor.head()))
      indexes.push(await Array.fromAsync(cursor.blocksOf(volumeIn(each)), ({ index }) => index));
    await cursor.end();
    return indexes;
  }

  it('gives each volume its own blocks', async () => {
    expect(await read([block(A, 0), block(A, 15), block(C, 3)])).toEqual([[0, 15], [], [3]]);
  });

  it.each<[string, Entry[], string]>([
    ['a block twice', [block(A, 1), block(A, 1)], 'out of order'],
    ['falling indexes', [block(A, 2), block(A, 1)], 'out of order'],
    ['a block past the end', [block(A, 16)], "past the volume's end"],
    ['a short block', [blockEntry(A, 0, data.subarray(1))], 'wrong size'],
    ['a long block', [blockEntry(A, 15, Buffer.alloc(BLOCK_BYTES + 1))], 'wrong size'],
    ['a negative index', [block(A, -1)], 'an invalid name'],
    ['a block of an unknown volume', [block('pvc-other', 0)], 'block of no volume'],
    ['volumes in another order', [block(B, 0), block(A, 0)], 'block of no volume'],
    ['keys after the blocks', [block(A, 0), entry('data', 'late')], 'only a newer Ebbtide'],
  ])('is refused with %s', async (_, rest, cause) => {
    await expect(read(rest)).rejects.toThrow(cause);
  });

  it('is refused if it breaks off after a whole block', async () => {
    function* cut() {
      yield block(C, 0);
      throw new Error('It ends early.');
    }
    await expect(read(cut())).rejects.toThrow('It ends early.');
  });
});
