import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { writeAtomically } from '@ebbtide/files';
import { cacheDir, ensureSqlite, runVisibly, say, withLock } from '@ebbtide/toolchain';
import { builtProgram, INSTALL_ROOT, isPackaged } from './folder';

// The PDS and the PLC can't be bundled. A checkout has their npm packages. An installed ebb, whose client commands
// need none, fetches them into the cache at its first `up`.

const PROGRAMS = ['pds', 'plc'] as const;

function readLock(): string {
  return fs.readFileSync(join(INSTALL_ROOT, 'dist/atproto/lock.json'), 'utf8');
}

function cachedRoot(): string {
  return join(cacheDir(), 'atproto', createHash('sha256').update(readLock()).digest('hex').slice(0, 16));
}

/** The program's path, in a folder from which Node can resolve its npm packages. */
export function atprotoProgram(name: (typeof PROGRAMS)[number]): string {
  return isPackaged() ? join(cachedRoot(), `${name}.js`) : builtProgram('local-stack', name);
}

export async function ensureAtproto(): Promise<void> {
  if (!isPackaged()) return ensureSqlite(INSTALL_ROOT);
  const root = cachedRoot();
  await withLock(`cache ${root}`, () => install(root));
  for (const name of PROGRAMS)
    writeAtomically(atprotoProgram(name), fs.readFileSync(builtProgram('local-stack', name), 'utf8'));
  await ensureSqlite(root);
}

async function install(root: string): Promise<void> {
  const complete = join(root, '.complete');
  if (fs.existsSync(complete)) return;
  say(`Installing the local PDS and PLC into ${root}`);
  const lock = readLock();
  const { packages } = JSON.parse(lock) as { packages: Record<string, object> };
  writeAtomically(join(root, 'package-lock.json'), lock);
  writeAtomically(join(root, 'package.json'), JSON.stringify({ type: 'module', ...packages[''] }));
  // Unlike `npm ci`, `npm install` drops the locked packages that only a checkout needs. It keeps the locked versions
  // too.
  const flags = ['--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error'];
  await runVisibly('npm', ['install', '--global=false', ...flags], { cwd: root });
  fs.writeFileSync(complete, '');
}
