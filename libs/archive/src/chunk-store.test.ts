import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { Clock } from '@ebbtide/clock';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { DiskArchive } from './disk-archive';
import type { Retention } from './retention';
import { backupName } from './cluster-backups';

const ID = 'a'.repeat(20);
let folder: string;
let archive: DiskArchive;
const on = (day: number) => new Date(Date.UTC(2026, 0, day));
const tenBytes = () => Readable.from([Buffer.alloc(10)]);
const days = async () => (await archive.backups(ID)).map(({ takenAt }) => new Date(takenAt).getUTCDate());
const chunks = async () =>
  (await archive.chunks(ID))
    .map((id) => id[0])
    .sort()
    .join('');
const files = () => fs.readdirSync(folder, { recursive: true }).sort();

/** Each letter is a chunk of ten bytes. */
async function add(day: number, needed: string, keep: Partial<Retention> = {}, uploaded = needed) {
  for (const letter of uploaded) await archive.addChunk(ID, letter.repeat(64), tenBytes());
  const list = { chunks: [...needed].map((letter) => letter.repeat(64)), addedBytes: 0 };
  await archive.addChunkList(ID, backupName('scheduled', on(day)), list);
  const retention = { count: 9, bytes: 999, ...keep };
  return archive.addBackup(ID, tenBytes(), { reason: 'scheduled', takenAt: on(day), keep: retention });
}

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-chunks-'));
  archive = new DiskArchive(new Clock(), folder, folder, 0);
});
afterEach(() => fs.rmSync(folder, { recursive: true }));

it('prunes only the chunks and lists that no kept backup needs', async () => {
  await add(1, 'abc');
  await add(2, 'bd');
  await add(3, 'ce', { count: 2 }, 'e');
  expect([await days(), await chunks()]).toEqual([[2, 3], 'bcde']);
  expect(files().filter((name) => name.includes('20260101'))).toEqual([]);
});

it('keeps the oldest two backups and the newest whatever their chunks take', async () => {
  for (const [index, needed] of [...'abcde'].entries()) await add(index + 1, needed, { volumeBytes: 1 });
  expect([await days(), await chunks()]).toEqual([[1, 2, 5], 'abe']);
});

it('keeps a backup until an hour after it or a chunk was last read', async () => {
  let minutes = 0;
  archive = new DiskArchive({ now: () => minutes * 60_000 }, folder, folder, 0);
  await buffer(archive.readBackup(ID, await add(1, 'a')));
  minutes = 59;
  await add(2, 'b', { count: 1 });
  await archive.readChunk(ID, 'a'.repeat(64));
  minutes = 118;
  await add(3, 'c', { count: 1 });
  expect([await days(), await chunks()]).toEqual([[1, 3], 'ac']);
  minutes = 119;
  await add(4, 'd', { count: 1 });
  expect([await days(), await chunks()]).toEqual([[4], 'd']);
});

it('leaves twice the reserve free', async () => {
  const { bavail, bsize } = fs.statfsSync(folder);
  archive = new DiskArchive(new Clock(), folder, folder, 0.75 * bavail * bsize);
  await expect(add(1, 'a')).rejects.toThrow('no room');
});

it('refuses a backup that lacks a chunk and prunes nothing, and a sweep then removes only its own', async () => {
  await add(1, 'a');
  await expect(add(2, 'bc', { count: 1 }, 'b')).rejects.toThrow(
    `chunk ${'c'.repeat(64)} of its volumes is missing`,
  );
  await archive.sweep(ID);
  expect([await days(), await chunks()]).toEqual([[1], 'a']);
});

it.each(['{"format":1,"chu', '{"format":2,"chunks":[]}'])(
  'removes no chunk while a list reads %s',
  async (text) => {
    fs.writeFileSync(join(folder, ID, `${await add(1, 'a')}.chunks`), text);
    await expect(archive.sweep(ID)).rejects.toThrow();
    expect(await chunks()).toBe('a');
  },
);

it('refuses every write at the reserve, and loses nothing', async () => {
  await add(1, 'a');
  const before = files();
  const full = new DiskArchive(new Clock(), folder, folder, Number.MAX_SAFE_INTEGER);
  const backup = { reason: 'scheduled', takenAt: on(2), keep: { count: 1, bytes: 1 } } as const;
  await expect(full.addChunk(ID, 'a'.repeat(64), tenBytes())).rejects.toThrow('no room');
  await expect(full.addBackup(ID, tenBytes(), backup)).rejects.toThrow('no room');
  expect([files(), await full.readChunk(ID, 'a'.repeat(64))]).toEqual([before, Buffer.alloc(10)]);
  expect((await full.space()).room).toBeLessThan(0);
});
