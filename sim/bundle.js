import { readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { transform } from '@swc/core';
import { build } from 'esbuild';
import { BROKEN_RULES } from './broken-rules.js';

const ROOT = join(import.meta.dirname, '..');

/** Where the real code meets the outside: what it imports, and the file in `edges/` that it gets. */
const EDGES = {
  'node:timers/promises': 'timers',
  'node:https': 'https',
  'node:tls': 'https',
  nats: 'nats',
  'prom-client': 'metrics',
  jose: 'jose',
  '@atproto/crypto': 'signatures',
  '@ebbtide/guarded-http': 'guarded-http',
  '@ebbtide/repo-stream': 'repo-stream',
  '@ebbtide/pki': 'pki',
  './nbd-session': 'nbd-session',
  './collect-garbage': 'collect-garbage',
};

/** @type {import('esbuild').Plugin} */
const simulated = {
  name: 'simulated',
  setup(plugins) {
    const edge = (/** @type {string} */ name) => ({ path: join(ROOT, `sim/edges/${name}.ts`) });
    for (const [specifier, name] of Object.entries(EDGES))
      plugins.onResolve({ filter: new RegExp(`^${specifier}$`) }, () => edge(name));
    plugins.onResolve({ filter: /^\.\/start$/ }, ({ importer }) =>
      importer.endsWith('libs/service/src/index.ts') ? edge('start') : undefined,
    );
    plugins.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const source = breakable(relative(ROOT, path), await readFile(path, 'utf8'));
      // Only swc emits the decorator metadata by which services are assembled.
      const options = { filename: path, configFile: join(ROOT, '.swcrc'), swcrc: false };
      return /^\s*@[A-Z]/m.test(source)
        ? { contents: (await transform(source, options)).code }
        : { contents: source, loader: 'ts' };
    });
  },
};

/**
 * @param {string} path
 * @param {string} source
 */
function breakable(path, source) {
  for (const [name, { file, sound, broken, times = 1 }] of Object.entries(BROKEN_RULES)) {
    if (file !== path) continue;
    const parts = source.split(sound);
    if (parts.length !== times + 1)
      throw new Error(
        `${file} must hold \`${sound}\` ${times} time(s). Bring sim/broken-rules.js up to date.`,
      );
    source = parts.join(`(globalThis.brokenRule === '${name}' ? ${broken} : ${sound})`);
  }
  return source;
}

/** Bundles a program of this folder with the real services, and returns its path. */
export async function bundle(program = 'main') {
  const outfile = join(ROOT, `dist/sim/${program}.js`);
  await build({
    absWorkingDir: ROOT,
    entryPoints: [`sim/${program}.ts`],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node24',
    external: ['@nestjs/*', 'class-*', 'reflect-metadata', 'pino', 'rxjs', 'yaml', './oauth'],
    logLevel: 'error',
    plugins: [simulated],
  });
  return outfile;
}
