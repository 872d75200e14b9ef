import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT } from '../checkout.js';

/** @typedef {typeof import('./exports.js')} Sources */

/** @param {string} name from the root */
export function read(name) {
  return fs.readFileSync(join(ROOT, name), 'utf8');
}

/** @returns {Promise<Sources>} */
export async function loadSources() {
  const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-docs-'));
  const outfile = join(folder, 'sources.cjs');
  try {
    await build({
      entryPoints: [join(import.meta.dirname, 'exports.js')],
      outfile,
      bundle: true,
      platform: 'node',
      keepNames: true,
      tsconfig: join(ROOT, 'tsconfig.base.json'),
      logLevel: 'error',
      plugins: [
        {
          name: 'without-late-imports',
          setup: (plugins) =>
            plugins.onResolve({ filter: /^\./ }, ({ kind }) =>
              kind === 'dynamic-import' ? { external: true } : undefined,
            ),
        },
      ],
    });
    return createRequire(import.meta.url)(outfile);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}
