// Rewrites the tables of docs/settings.md from the catalog of settings.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';

const ROOT = join(import.meta.dirname, '..');
const PAGE = join(ROOT, 'docs/settings.md');
const outfile = join(ROOT, 'dist/settings-page/page.cjs');

await build({
  entryPoints: [join(ROOT, 'libs/settings/src/page.ts')],
  outfile,
  bundle: true,
  platform: 'node',
});
const { withTables } = createRequire(import.meta.url)(outfile);
writeFileSync(PAGE, withTables(readFileSync(PAGE, 'utf8')));
