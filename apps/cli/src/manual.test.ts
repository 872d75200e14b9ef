import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';

const node = (...args: string[]) =>
  spawnSync(process.execPath, args, { cwd: join(import.meta.dirname, '../../..'), encoding: 'utf8' });

it('has no stale generated page, and no broken link', () => {
  const { status, stderr } = node('tools/docs.js', '--check');
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
}, 120_000);

it('finds a link to no file, and one to no heading', () => {
  const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-links-'));
  fs.writeFileSync(
    join(folder, 'a.md'),
    '# `--One` two\n[a](#--one-two) [b](a.md#three) ![c](c.png) `[d](d.md)`\n```\n# three\n```\n',
  );
  const script =
    "import('./tools/docs/links.js').then(({ brokenLinks }) => console.log(brokenLinks(process.argv[1]).join('\\n')))";
  const { stdout } = node('-e', script, folder);
  fs.rmSync(folder, { recursive: true });
  expect(stdout).toBe(
    'a.md links to a.md#three, which is no heading.\na.md links to c.png, which is no file.\n',
  );
});
