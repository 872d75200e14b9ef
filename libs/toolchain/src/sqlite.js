import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { withLock } from './lock.js';
import { COMPILER } from './packages.js';
import { ensurePackages } from './provide.js';
import { cacheDir, runVisibly, say } from './shell.js';

/**
 * Gives the PDS its SQLite add-on, compiled for the running Node. The result is cached for other clones.
 * @param {string} root a folder whose `node_modules` has the PDS
 */
export async function ensureSqlite(root) {
  const manifest = createRequire(join(root, 'package.json')).resolve('better-sqlite3/package.json');
  const addon = join(dirname(manifest), 'build/Release/better_sqlite3.node');
  const { version } = JSON.parse(fs.readFileSync(manifest, 'utf8'));
  const cached = join(
    cacheDir(),
    'native',
    `better-sqlite3-${version}-abi${process.versions.modules}-${process.arch}.node`,
  );
  await withLock(`add-on ${cached}`, async () => {
    if (!fs.existsSync(cached)) {
      await compile(root);
      copyInOneStep(addon, cached);
    } else if (!fs.existsSync(addon) || !fs.readFileSync(addon).equals(fs.readFileSync(cached))) {
      copyInOneStep(cached, addon);
    }
  });
}

/** @param {string} root */
async function compile(root) {
  await ensurePackages(COMPILER);
  say('Compiling SQLite for the local PDS, once. It takes about two minutes');
  const prefix = dirname(dirname(process.execPath));
  const env = {
    ...process.env,
    PATH: dirname(process.execPath) + delimiter + process.env['PATH'],
    JOBS: 'max',
    npm_config_build_from_source: 'true',
    // This Node's own headers, so that none are downloaded and no other Node's are taken.
    ...(fs.existsSync(join(prefix, 'include/node/node.h')) && { npm_config_nodedir: prefix }),
  };
  await runVisibly('npm', ['rebuild', 'better-sqlite3', '--ignore-scripts=false', '--loglevel=error'], {
    cwd: root,
    env,
  });
}

/**
 * @param {string} from
 * @param {string} to
 */
function copyInOneStep(from, to) {
  fs.mkdirSync(dirname(to), { recursive: true });
  fs.copyFileSync(from, `${to}.draft`);
  fs.renameSync(`${to}.draft`, to);
}
