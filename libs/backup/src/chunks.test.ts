import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { describe, expect, it } from '@jest/globals';
import { MAX_ENTRY_BYTES, unpack, type Entry } from './archive';
import { ChunkKey, chunkPath, missingChunk, referenceEntries, referencesIn, withBlocks } from './chunks';
import { decrypt } from './encryption';

const MIB = 2 ** 20;
const key = ChunkKey.derive('secret', 'cluster');
const data = Buffer.alloc(MIB, 'plain');
const id = key.idOf(data);
const sealed = await key.seal(id, data);

describe('a chunk', () => {
  it('is compressed, and opens to its block', async () => {
    expect(sealed.length).toBeLessThan(1_000);
    expect((await key.open(id, sealed)).equals(data)).toBe(true);
  });

  it('has one id in its cluster, and another in any other', () => {
    const keys = [
      ChunkKey.derive('secret', 'cluster'),
      ChunkKey.derive('secret', 'b'),
      ChunkKey.derive('b', 'cluster'),
    ];
    expect(keys.map((each) => each.idOf(data) === id)).toEqual([true, false, false]);
  });

  it('is refused if any byte is altered, or if it is cut anywhere', async () => {
    for (const [at, byte] of sealed.entries())
      for (const chunk of [Buffer.from(sealed).fill(byte ^ 1, at, at + 1), sealed.subarray(0, at)])
        await expect(key.open(id, chunk)).rejects.toThrow('was altered');
  });

  it.each<[string, () => Promise<Buffer>]>([
    ['under another key', () => ChunkKey.derive('secret', 'other').open(id, sealed)],
    ["in another chunk's place", () => key.open('0'.repeat(64), sealed)],
    [
      'if it expands past the limit',
      async () => key.open(id, await key.seal(id, Buffer.alloc(MAX_ENTRY_BYTES + 1))),
    ],
  ])('is refused %s', async (_, open) => {
    await expect(open().then(() => 'opened')).rejects.toThrow('was altered');
  });
});

describe('a stored backup', () => {
  const keyEntry = { section: 'chunk-key', name: Buffer.alloc(0), value: key.bytes };
  const list = (handle: string, chunk = id) => [...referenceEntries(handle, [{ index: 7, id: chunk }])][0]!;
  const read = async (wanted: string) => (wanted === id ? sealed : Promise.reject(missingChunk(wanted)));
  const names = (entries: Entry[], only?: (handle: string) => boolean) =>
    Array.fromAsync(
      withBlocks(Readable.from(entries), read, only),
      ({ section, name }) => `${section} ${name}`,
    );

  it('lists a large volume in entries that fit', () => {
    const references = Array.from({ length: 60_000 }, (_, index) => ({ index, id }));
    const entries = [...referenceEntries('a', references)];
    expect(Math.max(...entries.map(({ value }) => value.length))).toBeLessThan(MAX_ENTRY_BYTES);
    const back = entries.flatMap((entry) => [...referencesIn(entry)]);
    expect(JSON.stringify(back) === JSON.stringify(references)).toBe(true);
  });

  it("gives one volume's blocks although another's chunk is missing", async () => {
    const entries = [keyEntry, list('a', '0'.repeat(64)), list('b')];
    expect(await names(entries, (handle) => handle === 'b')).toEqual(['block b/7']);
  });

  it.each<[string, Entry[]]>([
    ['is missing', [keyEntry, list('a', '0'.repeat(64))]],
    ['lacks the key', [list('a')]],
    ['key of its chunks has the wrong length', [{ ...keyEntry, value: Buffer.alloc(32) }]],
    ['cut short', [keyEntry, { ...list('a'), value: list('a').value.subarray(1) }]],
  ])('is refused with the cause: %s', async (cause, entries) => {
    await expect(names(entries)).rejects.toThrow(cause);
  });

  it('of format 2 always opens', async () => {
    const fixture = (name: string) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url));
    const [backup, handle] = [
      'format-2/20260101T000000000Z-scheduled',
      'pvc-00000000-0000-4000-8000-000000000001',
    ];
    const file = decrypt(Readable.from([fixture(`${backup}.age`)]), String(fixture('format-1.key')).trim());
    const used = new Set<string>();
    const readChunk = async (chunk: string) => (used.add(chunk), fixture(`format-2/${chunkPath(chunk)}`));
    const entries = await Array.fromAsync(withBlocks(unpack('cluster', file), readChunk));
    const textOf = (value: Buffer) =>
      ['first', 'second'].find((word) => value.equals(Buffer.alloc(MIB, word))) ??
      value.toString('latin1', 0, 200);
    expect(entries.map(({ section, name, value }) => `${section} ${name} ${textOf(value)}`)).toEqual([
      'cluster  {}',
      'data configmaps/default/a value',
      `volume ${handle} {"size":16777216,"claim":{"namespace":"default","name":"data"},"hasImage":true}`,
      `block ${handle}/0 first`,
      `block ${handle}/3 second`,
      `block ${handle}/15 first`,
    ]);
    expect(JSON.parse(String(fixture(`${backup}.chunks`)))).toMatchObject({ format: 1, chunks: [...used] });
  });
});
