import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { contentOf, saveWhole, spool } from './files';
import { createKeyFile, readKeyFile } from './key-file';

let folder: string;
let path: string;
const bytes = (content: string) => Readable.from([Buffer.from(content)]);

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-backup-'));
  path = join(folder, 'file');
});
afterEach(() => fs.rmSync(folder, { recursive: true }));

it('keeps the older file, and no draft, if the new one fails its check', async () => {
  await saveWhole(path, bytes('old'));
  const refuse = async (written: AsyncIterable<Uint8Array>) => Promise.reject(new Error(await text(written)));
  await expect(saveWhole(path, bytes('new'), refuse)).rejects.toThrow('new');
  expect([fs.readdirSync(folder), fs.readFileSync(path, 'utf8')]).toEqual([['file'], 'old']);
});

it('spools to a file that a kill could not leave behind', async () => {
  await using file = await spool(folder, bytes('secret'));
  expect([fs.readdirSync(folder), await text(contentOf(file))]).toEqual([[], 'secret']);
});

it('makes a key once, however many race for it', async () => {
  const made = await Promise.all([createKeyFile(path), createKeyFile(path), createKeyFile(path)]);
  expect([made.filter(Boolean), fs.readdirSync(folder)]).toEqual([[true], ['file']]);
});

it('reads a key that an editor saved, and refuses a mistyped one without quoting it', async () => {
  await createKeyFile(path);
  const key = await readKeyFile(path);
  fs.writeFileSync(path, `\ufeff# mine\r\n\r\n ${key} \r\n`);
  expect(await readKeyFile(path)).toBe(key);
  for (const bad of [key.slice(0, -1), `${key}\n${key}`, '']) {
    fs.writeFileSync(path, bad);
    await expect(readKeyFile(path)).rejects.toThrow(/^\S+ must be a key file: .*AGE-SECRET-KEY-1…$/);
  }
});
