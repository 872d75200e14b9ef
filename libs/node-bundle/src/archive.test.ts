import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from '@ebbtide/processes';
import { afterAll, expect, it } from '@jest/globals';
import { readArchive } from './archive';

const FIXTURE = join(import.meta.dirname, '../fixtures/node-bundle-1.tgz');
const BYTES = fs.readFileSync(FIXTURE);

const work = fs.mkdtempSync(join(tmpdir(), 'bundle-archive-'));
afterAll(() => fs.rmSync(work, { recursive: true }));

it('finds each part of a bundle of format 1', async () => {
  const { sha256, parts } = await readArchive(FIXTURE);
  expect(sha256).toBe(hash('sha256', BYTES));
  expect(parts.map(({ late }) => late)).toEqual([false, true]);
  for (const { start, length, sha256 } of parts)
    expect(hash('sha256', BYTES.subarray(start, start + length))).toBe(sha256);
});

it('is one archive to tar', async () => {
  expect(await run('tar', ['-tzf', FIXTURE])).toMatch(/^\.\/agent\.mjs$.*^\.\/packed\/\w+\.tar\.xz$/ms);
});

const changed = (from: string | RegExp, to: string) =>
  Buffer.from(BYTES.toString('latin1').replace(from, to), 'latin1');
it.each([
  ['is cut short', BYTES.subarray(0, -100)],
  ['has format 2, and this version reads only format 1', changed('"format":1', '"format":2')],
  ['its list of parts is not JSON', changed('"format"', 'format')],
  ['each of its parts needs a hash and a length', changed(/"sha256":"./, '"sha256":"$')],
])('says that a bundle %s', async (message, bytes) => {
  fs.writeFileSync(join(work, 'bad.tgz'), bytes);
  await expect(readArchive(join(work, 'bad.tgz'))).rejects.toThrow(message);
});
