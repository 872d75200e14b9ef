import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from '@ebbtide/processes';
import { afterAll, expect, it } from '@jest/globals';
import { slim } from './slim';

const work = fs.mkdtempSync(join(tmpdir(), 'slim-'));
afterAll(() => fs.rmSync(work, { recursive: true }));

it('leaves a file that is not a program as it is', () => {
  expect(slim(Buffer.from('#!/bin/sh\necho CmnD\n')).toString()).toBe('#!/bin/sh\necho CmnD\n');
});

it('leaves a Node.js that handles Unicode, and knows only English', async () => {
  // ICU's data is in the program itself, or in one of its libraries.
  const libraries = (await run('ldd', [process.execPath])).matchAll(/^\s*(\S+) => (\/\S+)/gm);
  for (const [, name, path] of libraries)
    if (!/^lib(c|m|dl|pthread|rt)\.so/.test(name))
      fs.writeFileSync(join(work, name), slim(fs.readFileSync(path)));
  const node = join(work, 'node');
  fs.writeFileSync(node, slim(fs.readFileSync(process.execPath)), { mode: 0o755 });
  expect(fs.statSync(node).size).toBeLessThan(fs.statSync(process.execPath).size);

  const script = String.raw`JSON.stringify([
    new URL('https://bücher.example').host, /\p{L}/u.test('é'), 'é'.normalize('NFD').length, 'a'.localeCompare('B'),
    new TextDecoder().decode(Buffer.from('é')), (1234.5).toLocaleString('en'), (1234.5).toLocaleString('de'),
  ])`;
  const printed = await run('env', [`LD_LIBRARY_PATH=${work}`, node, '-p', script]);
  expect(JSON.parse(printed)).toEqual(['xn--bcher-kva.example', true, 2, -1, 'é', '1,234.5', '1,234.5']);
});
