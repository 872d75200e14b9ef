import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { MirroredFile } from './state-files';

let folder: string, path: string, copy: string;
const read = () => new MirroredFile(path, copy).read(JSON.parse);
const reboot = () => fs.rmSync(copy);

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-state-'));
  [path, copy] = [join(folder, 'file'), join(folder, 'copy')];
  new MirroredFile(path, copy).write('"secret"');
});
afterEach(() => fs.rmSync(folder, { recursive: true }));

it.each(['', '\0\0\0', '"older"'])('rewrites a file that has become %j, also after a reboot', (damage) => {
  reboot();
  expect(read()).toBe('secret');
  fs.writeFileSync(path, damage);
  expect([read(), fs.readFileSync(path, 'utf8')]).toEqual(['secret', '"secret"']);
});

it('goes on with the copy if the file can be neither read nor rewritten', () => {
  fs.rmSync(path);
  fs.mkdirSync(path);
  expect(read()).toBe('secret');
});

it('names a damaged file that has no copy, without quoting it', () => {
  reboot();
  fs.writeFileSync(path, '"secret');
  expect(read).toThrow(
    new Error(`${path} is damaged, and can't be generated again. The node must be replaced.`),
  );
});
