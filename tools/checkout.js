// Brings a checkout from a fresh clone to built. It runs on Node 20, before any npm package is there.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { ensureNode, runVisibly, say, withLock } from '../libs/toolchain/src/index.js';

export const ROOT = join(dirname(fileURLToPath(import.meta.url)), '..');
/** Names the Node that runs the build. Its time is the time at which the build started. */
const STAMP = join(ROOT, 'dist/node-path');

/** @returns {Promise<{node: string, env: NodeJS.ProcessEnv}>} Node 24, and an environment that has it first on PATH */
export async function setUpCheckout() {
  const node = await ensureNode();
  const env = { ...process.env, PATH: dirname(node) + delimiter + process.env['PATH'] };
  await withLock(`checkout ${ROOT}`, async () => {
    await installPackages(env);
    if (isBuilt(node)) return;
    say('Building');
    const started = new Date();
    await build(node, env);
    fs.writeFileSync(STAMP, `${node}\n`);
    fs.utimesSync(STAMP, started, started);
  });
  return { node, env };
}

/**
 * nx takes from its cache the programs whose sources have not changed. Its output is shown only if it fails.
 * @param {string} node
 * @param {NodeJS.ProcessEnv} env
 */
async function build(node, env) {
  const args = ['node_modules/.bin/nx', 'run-many', '--targets=build', '--output-style=static-failures-only'];
  await promisify(execFile)(node, args, { cwd: ROOT, env }).catch((error) => {
    throw new Error(`The build failed.\n${error.stdout}${error.stderr}`);
  });
}

/** @param {NodeJS.ProcessEnv} env */
async function installPackages(env) {
  const marker = join(ROOT, 'node_modules/.installed-lock');
  const wanted = createHash('sha256')
    .update(fs.readFileSync(join(ROOT, 'package-lock.json')))
    .digest('hex');
  if (fs.existsSync(marker) && fs.readFileSync(marker, 'utf8') === wanted) return;
  say('Installing npm packages');
  // The one package that must be compiled is needed only by the local stack, which sees to it.
  await runVisibly(
    'npm',
    ['ci', '--ignore-scripts', '--include=dev', '--prefer-offline', '--loglevel=error'],
    { cwd: ROOT, env },
  );
  fs.writeFileSync(marker, wanted);
}

/** @param {string} node */
function isBuilt(node) {
  if (!fs.existsSync(STAMP) || fs.readFileSync(STAMP, 'utf8') !== `${node}\n`) return false;
  const projects = ['apps', 'libs'].flatMap((kind) =>
    fs.readdirSync(join(ROOT, kind)).map((name) => `${kind}/${name}/src`),
  );
  const folders = [...projects, 'bench/src', 'tools'].filter((folder) => fs.existsSync(join(ROOT, folder)));
  const files = folders.flatMap((folder) =>
    fs.readdirSync(join(ROOT, folder), { recursive: true }).map((file) => `${folder}/${file}`),
  );
  const builtAt = fs.statSync(STAMP).mtimeMs;
  return [...folders, ...files, '.swcrc', 'package-lock.json'].every(
    (path) => fs.statSync(join(ROOT, path)).mtimeMs <= builtAt,
  );
}

/**
 * Ends in a sentence, not a stack trace.
 * @param {unknown} error
 * @returns {never}
 */
export function fail(error) {
  process.stderr.write(`Set-up failed. ${error instanceof Error ? error.message : error}\n`);
  process.exit(1);
}
