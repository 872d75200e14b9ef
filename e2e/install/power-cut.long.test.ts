import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { createKeyFile } from '@ebbtide/backup';
import { createFolderDurably, readState, writeState } from '@ebbtide/files';
import { Disk } from '../support/disk';

let disk: Disk;
beforeAll(async () => void (disk = await Disk.create('512M')));
afterAll(() => disk.remove());

it('a state file has its last content after a power cut, also in a new folder', async () => {
  const file = join(disk.path, 'new/folder/state.json');
  for (const version of [1, 2]) {
    writeState(file, { version });
    await disk.cutPower();
    expect(readState(file)).toEqual({ version });
  }
});

it('a new folder and its new parents survive a power cut', async () => {
  await createFolderDurably(join(disk.path, 'backups/cluster/chunks'));
  await disk.cutPower();
  expect(readdirSync(join(disk.path, 'backups/cluster'))).toEqual(['chunks']);
});

it('a new backup key survives a power cut', async () => {
  const file = join(disk.path, 'keys/backup.key');
  await createKeyFile(file);
  const key = readFileSync(file, 'utf8');
  await disk.cutPower();
  expect(readFileSync(file, 'utf8')).toBe(key);
});
