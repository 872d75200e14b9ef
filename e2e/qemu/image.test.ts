import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { inspectImage } from '@ebbtide/qemu';
import { ensureQemu } from '@ebbtide/toolchain';
import { sh } from '../support/shell';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-images-'));
beforeAll(async () => {
  await ensureQemu();
  for (const format of ['qcow2', 'vmdk'])
    await sh('qemu-img', ['create', '-f', format, join(folder, format), '3G']);
  writeFileSync(join(folder, 'packed'), gzipSync('a disk'));
  writeFileSync(join(folder, 'cut short'), 'QFI\xfb\0\0\0\x03', 'latin1');
});
afterAll(() => rmSync(folder, { recursive: true }));

describe('an image that the provider names', () => {
  it('is known by its content', async () => {
    expect(await inspectImage(join(folder, 'qcow2'))).toMatchObject({ format: 'qcow2', sizeMiB: 3_072 });
  });

  it.each([
    ['missing', 'is not a file'],
    ['.', 'is not a file'],
    ['vmdk', 'has the format vmdk'],
    ['packed', 'If it is compressed, unpack it'],
    ['cut short', "can't be read"],
  ])('is refused if it is "%s": %s', async (name, reason) => {
    await expect(inspectImage(join(folder, name))).rejects.toThrow(reason);
  });
});
