import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, describe, expect, it } from '@jest/globals';
import { readSources } from './sources';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-test-'));
afterAll(() => rmSync(folder, { recursive: true }));
const nothing = () => Readable.from([]);

describe('readSources', () => {
  it('reads the manifests under a folder once, in order, through a loop of links', async () => {
    mkdirSync(join(folder, 'a'));
    for (const name of ['b.yml', 'a/c.JSON', 'a.yaml', 'notes.txt', '.hidden.yaml'])
      writeFileSync(join(folder, name), '');
    symlinkSync(folder, join(folder, 'a/up'));
    symlinkSync('self', join(folder, 'self'));
    const sources = await readSources([folder], nothing);
    expect(sources.map(({ name }) => relative(folder, name))).toEqual(['a/c.JSON', 'a.yaml', 'b.yml']);
  });

  it.each([
    Buffer.from('\uFEFFa: é\r\n'),
    Buffer.from('\uFEFFa: é\r\n', 'utf16le'),
    Buffer.from('\uFEFFa: é\r\n', 'utf16le').swap16(),
  ])('decodes standard input, and reads it once', async (bytes) => {
    expect(await readSources(['-', '-'], () => Readable.from([bytes]))).toEqual([
      { name: 'standard input', text: 'a: é\n' },
    ]);
  });

  it('stops reading input that has no end', async () => {
    await expect(readSources(['/dev/zero'], nothing)).rejects.toThrow('bytes of input');
  });

  it('names a file that is missing', async () => {
    await expect(readSources([join(folder, 'none')], nothing)).rejects.toThrow(
      "none can't be read: no such file",
    );
  });
});
