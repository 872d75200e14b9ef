import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { asRoot, ROOT, sh } from './support/shell';

it("a guest with egress reaches the outside through NAT, and not its host's loopback", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide-nat-'));
  const program = join(folder, 'scenario.mjs');
  const banner = "--banner:js=const require = (await import('node:module')).createRequire(import.meta.url);";
  await sh(join(ROOT, 'node_modules/.bin/esbuild'), [
    join(ROOT, 'e2e/support/nat-scenario.ts'),
    '--bundle',
    '--platform=node',
    '--format=esm',
    banner,
    `--outfile=${program}`,
  ]);
  const call = JSON.parse(
    await asRoot('unshare', '--net', process.execPath, program, folder).finally(() =>
      rmSync(folder, { recursive: true }),
    ),
  );
  expect(call).toEqual({ at: '198.51.100.7', from: '198.51.100.7', news: '/loopback-closed' });
});
