import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { run } from '@ebbtide/processes';
import { afterAll, describe, expect, it } from '@jest/globals';
import { cloudInitScript, parseCloudConfig } from './cloud-config';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

const apply = (config: object) =>
  run('sh', [], { input: cloudInitScript(parseCloudConfig(`#cloud-config\n${JSON.stringify(config)}`)) });

describe('parseCloudConfig', () => {
  it('ignores keys that it does not know', () => {
    expect(parseCloudConfig('#cloud-config\r\npackages: [a]')).toEqual({
      bootcmd: [],
      write_files: [],
      runcmd: [],
    });
  });

  it('reads a bare mode as octal', () => {
    const { write_files } = parseCloudConfig('#cloud-config\nwrite_files: [{path: /a, permissions: 0640}]');
    expect(write_files[0]?.permissions).toBe('640');
  });

  it.each([
    ['must start with the line', '#!/bin/sh\ntrue'],
    ['at most 262144 bytes', `#cloud-config\n${'#'.repeat(2 ** 18)}`],
    ['write_files[0].path', '#cloud-config\nwrite_files: [{path: relative}]'],
    ['write_files[0].permissions', '#cloud-config\nwrite_files: [{path: /a, permissions: "6; true"}]'],
    ['write_files[0].permissions', '#cloud-config\nwrite_files: [{path: /a, permissions: -1}]'],
    ['write_files[0].permissions', '#cloud-config\nwrite_files: [{path: /a, permissions: 4096}]'],
    ['user_data is not YAML', '#cloud-config\n*a: 1'],
    ['hostname', '#cloud-config\nhostname: a b'],
    ['runcmd[0]', '#cloud-config\nruncmd: ["a\\0"]'],
  ])('refuses user data with "%s"', (message, userData) => {
    expect(() => parseCloudConfig(userData)).toThrow(message);
  });
});

describe('cloudInitScript', () => {
  const text = 'it\'s $HOME\n"ü"\\n';

  it.each([
    ['plain', { content: text }, text],
    ['empty', {}, ''],
    ['base64', { content: Buffer.from(text).toString('base64'), encoding: 'b64' }, text],
    ['gzip', { content: gzipSync(text).toString('base64'), encoding: 'gz+b64' }, text],
  ])('writes %s content to an awkward path, with its mode', async (name, file, expected) => {
    const path = join(folder, "it's a $folder", name);
    await apply({ write_files: [{ path, permissions: '0600', ...file }] });
    expect([readFileSync(path, 'utf8'), statSync(path).mode & 0o777]).toEqual([expected, 0o600]);
  });

  it('runs bootcmd, then writes the files, then runs runcmd past a failure', async () => {
    const path = join(folder, 'order');
    const output = await apply({
      runcmd: ['false', ['cat', path], ['echo', '$HOME', 3]],
      write_files: [{ path, content: 'two ', append: true }],
      bootcmd: [`printf 'one ' > '${path}'`],
    });
    expect(output).toBe('one two $HOME 3\n');
  });
});
