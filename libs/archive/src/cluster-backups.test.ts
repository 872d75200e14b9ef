import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { DRAFT_PREFIX } from '@ebbtide/backup';
import { ClusterBackups } from './cluster-backups';

let folder: string;
let stored: ClusterBackups;
const on = (day: number) => new Date(Date.UTC(2026, 0, day));
const add = (day: number, reason: 'scheduled' | 'upgrade' = 'scheduled', count = 2, bytes = 100) =>
  stored.add(Readable.from([Buffer.from('sealed')]), { reason, takenAt: on(day), keep: { count, bytes } });
const days = async () => (await stored.list()).map(({ takenAt }) => new Date(takenAt).getUTCDate());

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-backups-'));
  stored = new ClusterBackups(folder);
});
afterEach(() => stored.erase());

it('keeps the newest, and beside them the last from before an upgrade', async () => {
  await add(1, 'upgrade');
  await add(2, 'upgrade');
  for (const day of [3, 4, 5]) await add(day);
  expect(await days()).toEqual([2, 4, 5]);
  await add(6, 'upgrade');
  expect(await days()).toEqual([2, 5, 6]);
  await add(7);
  expect(await days()).toEqual([6, 7]);
});

it('keeps fewer if they would take too much room, but always the newest', async () => {
  for (const day of [1, 2, 3]) await add(day, 'scheduled', 100, 12);
  expect(await days()).toEqual([2, 3]);
  await add(4, 'scheduled', 100, 1);
  expect(await days()).toEqual([4]);
});

it('removes nothing if the new backup fails', async () => {
  const name = await add(1);
  async function* failing() {
    yield await Promise.resolve(Buffer.from('half'));
    throw new Error('etcd is gone.');
  }
  await expect(
    stored.add(failing(), { reason: 'scheduled', takenAt: on(2), keep: { count: 1, bytes: 1 } }),
  ).rejects.toThrow('etcd is gone');
  expect(await stored.list()).toEqual([
    { name, reason: 'scheduled', takenAt: on(1).toISOString(), bytes: 6 },
  ]);
});

it('keeps the new backup although the clock was set back', async () => {
  await add(9);
  await add(1, 'scheduled', 1);
  expect(await days()).toEqual([1]);
});

it('removes the draft that a kill left, and no file of anyone else', async () => {
  for (const name of [`${DRAFT_PREFIX}1`, 'notes.age']) fs.writeFileSync(join(folder, name), '');
  const name = await add(1, 'scheduled', 1);
  expect(fs.readdirSync(folder).sort()).toEqual([`${name}.age`, 'notes.age']);
});
