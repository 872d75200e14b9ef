import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { readState, writeState } from '@ebbtide/files';
import { Disk } from '../support/disk';

it('a state file has its last content after a power cut, also in a new folder', async () => {
  const disk = await Disk.create('512M');
  try {
    const file = join(disk.path, 'new/folder/state.json');
    for (const version of [1, 2]) {
      writeState(file, { version });
      await disk.cutPower();
      expect(readState(file)).toEqual({ version });
    }
  } finally {
    await disk.remove();
  }
});
