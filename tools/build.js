// Bundles each program into dist/<project>/. Arguments name the projects to build; the default is all.
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { transformFile } from '@swc/core';
import { build } from 'esbuild';

const ROOT = join(import.meta.dirname, '..');

/** @type {Record<string, string[]>} */
const ENTRY_POINTS = {
  ...Object.fromEntries(
    fs.globSync('apps/*/src/main.ts', { cwd: ROOT }).map((entry) => [entry.split('/')[1], [entry]]),
  ),
  gateway: ['apps/gateway/src/main.ts', 'apps/gateway/src/console/plan-worker.ts'],
  secrets: ['apps/secrets/src/main.ts', 'libs/programs/src/launcher.ts'],
  'local-stack': fs.globSync('libs/local-stack/src/programs/*.ts', { cwd: ROOT }),
  keeper: ['apps/keeper/src/main.ts', 'apps/keeper/src/check.ts'],
  'etcd-proxy': ['libs/etcd/src/proxy/main.ts'],
  chart: ['tools/chart/src/main.ts'],
  images: ['tools/images/src/main.ts'],
  testbed: ['tools/testbed/src/main.ts', 'tools/testbed/src/boot-nodes.ts'],
  bench: [
    'bench/src/main.ts',
    'bench/src/first-pod/by-hand.ts',
    'bench/src/hosted/empty-service.ts',
    'bench/src/neighbours/flood.ts',
    'bench/src/neighbours/lister.ts',
    'bench/src/network/traffic.ts',
    'bench/src/volumes/delay.ts',
  ],
};

const LOAD_OAUTH_LATE = ['gateway', 'node-market'];

/** The PDS, the PLC and Playwright load files from their own folders. Nest's optional peers are never loaded. */
const EXTERNAL = [
  '@atproto/pds',
  '@did-plc/server',
  'playwright-core',
  '@nestjs/websockets',
  '@nestjs/platform-express',
  '@fastify/static',
  '@fastify/view',
  '@fastify/multipart',
  '@grpc/grpc-js',
  '@grpc/proto-loader',
  'amqplib',
  'amqp-connection-manager',
  'ioredis',
  'kafkajs',
  'mqtt',
];

/**
 * Nest finds a constructor's dependencies through decorator metadata, which esbuild does not emit.
 * @type {import('esbuild').Plugin}
 */
const decorators = {
  name: 'swc',
  setup(plugins) {
    plugins.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await transformFile(path, { configFile: join(ROOT, '.swcrc'), swcrc: false })).code,
    }));
  },
};

/**
 * Nest's own pipes are not used. Their imports would keep all of class-validator, with every country's phone numbers.
 * @type {import('esbuild').Plugin}
 */
const withoutNestPipes = {
  name: 'without-nest-pipes',
  setup(plugins) {
    plugins.onResolve({ filter: /^class-(validator|transformer)$/ }, ({ importer }) =>
      importer.includes('/@nestjs/') ? { external: true } : undefined,
    );
  },
};

/**
 * An `import` of node:http reads all its exports, and reading `WebSocket` loads all of Node's `fetch`, which takes tens
 * of milliseconds. With `require`, an export is read only when it is used.
 * @type {import('esbuild').Plugin}
 */
const lazyHttpExports = {
  name: 'lazy-http-exports',
  setup(plugins) {
    const namespace = 'lazy-http-exports';
    plugins.onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === 'import-statement' ? { path: 'http', namespace, sideEffects: false } : undefined,
    );
    plugins.onLoad({ filter: /^/, namespace }, () => ({
      contents: "module.exports = require('node:http');",
    }));
  },
};

/**
 * esbuild escapes strings and names, and leaves regular expressions as they are.
 * @param {string} code
 */
function inAscii(code) {
  return code.replace(/\\[^\u0080-\uffff]|\\?([\u0080-\uffff])/g, (whole, unit) =>
    unit ? `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}` : whole,
  );
}

async function buildConsole() {
  const vite = await import('vite');
  await vite.build({
    configFile: false,
    root: join(ROOT, 'apps/console/src'),
    base: '/console/',
    logLevel: 'warn',
    // Whatever NODE_ENV the caller has, such as a test's.
    define: { 'process.env.NODE_ENV': '"production"' },
    oxc: { jsx: { development: false } },
    // The page's policy allows nothing inline.
    build: {
      outDir: join(ROOT, 'dist/console'),
      emptyOutDir: true,
      assetsDir: '',
      assetsInlineLimit: 0,
      modulePreload: false,
    },
  });
}

/**
 * Leaves out what a program imports late, and adds it to the list. Chunks would not do: through a library's index,
 * the first would hold all that any of them takes from that library.
 * @param {Record<string, string>} late
 * @returns {import('esbuild').Plugin}
 */
function withoutLateImports(late) {
  return {
    name: 'without-late-imports',
    setup(plugins) {
      plugins.onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) => {
        if (kind !== 'dynamic-import') return undefined;
        const name = `${basename(resolveDir)}-${basename(path)}`;
        late[name] = join(resolveDir, `${path}.ts`);
        return { path: `./${name}.js`, external: true };
      });
    },
  };
}

/** @param {import('esbuild').BuildOptions & {write: false}} options */
const plainly = (options) => build(options);

/**
 * The CLI starts from one small file, in CommonJS, which Node loads soonest.
 * @param {import('esbuild').BuildOptions & {write: false}} options
 */
async function bundleCli(options) {
  /** @type {Record<string, string>} */
  const late = {};
  const plugins = [withoutLateImports(late), ...(options.plugins ?? [])];
  const first = await build({
    ...options,
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    banner: {},
    define: { 'import.meta.dirname': '__dirname' },
    plugins,
  });
  const rest = await build({ ...options, plugins, entryPoints: { ...late } });
  return { outputFiles: [...rest.outputFiles, ...first.outputFiles] };
}

/** @param {string} project */
async function bundle(project) {
  if (project === 'console') return buildConsole();
  const entryPoints = ENTRY_POINTS[project];
  if (!entryPoints) throw new Error(`There is no project ${project} to build.`);
  const outdir = join(ROOT, 'dist', project);
  const { outputFiles } = await (project === 'cli' ? bundleCli : plainly)({
    absWorkingDir: ROOT,
    entryPoints,
    outdir,
    entryNames: '[name]',
    bundle: true,
    splitting: LOAD_OAUTH_LATE.includes(project),
    // Chunks keep no order among themselves, and Nest's need this first.
    inject: LOAD_OAUTH_LATE.includes(project) ? [join(ROOT, 'node_modules/reflect-metadata/Reflect.js')] : [],
    platform: 'node',
    format: 'esm',
    target: 'node24',
    keepNames: true,
    // V8 keeps a program's text in memory, at two bytes a character if one is not Latin-1. Names stay, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    legalComments: 'external',
    external: EXTERNAL,
    mainFields: ['module', 'main'],
    plugins: [decorators, withoutNestPipes, lazyHttpExports],
    banner: {
      js: "import { createRequire as _createRequire } from 'node:module'; const require = _createRequire(import.meta.url);",
    },
    write: false,
    logLevel: 'warning',
  });
  // A running stack may restart a program at any moment, so each file is replaced in one step.
  for (const { path, text } of outputFiles) {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(`${path}.draft`, /\.c?js$/.test(path) ? inAscii(text) : text);
    fs.renameSync(`${path}.draft`, path);
  }
  const current = outputFiles.map(({ path }) => basename(path));
  for (const file of fs.readdirSync(outdir)) if (!current.includes(file)) fs.rmSync(join(outdir, file));
}

const asked = process.argv.slice(2);
// esbuild has printed its errors already.
await Promise.all((asked.length > 0 ? asked : [...Object.keys(ENTRY_POINTS), 'console']).map(bundle)).catch(
  (error) => {
    if (!error.errors) process.stderr.write(`${error.message}\n`);
    process.exit(1);
  },
);
