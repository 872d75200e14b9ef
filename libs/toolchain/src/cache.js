import * as fs from 'node:fs';
import { join } from 'node:path';
import { objectionTo, outputOf } from './probe.js';
import { cacheDir, which } from './shell.js';

/** @import { Package } from './packages.js' */

/**
 * This marker file is written last, so that an interrupted install is never used. It holds what the copy printed as
 * its version, so that the version can be checked at every use without running the program.
 */
const COMPLETE = '.complete';

/** @param {Package} pkg */
export function prefixOf({ source, name, release }) {
  const checksum = source === 'maker' ? `-${release?.checksum?.split(':')[1]?.slice(0, 12)}` : '';
  return join(cacheDir(), source, name.replace(/[^\w.]+/g, '-') + checksum);
}

/**
 * The folders in which a package's programs are, if the cache has a suitable version of it.
 * @param {Package} pkg
 */
export function cachedFolders(pkg) {
  const marker = join(prefixOf(pkg), COMPLETE);
  if (!fs.existsSync(marker)) return [];
  const output = fs.readFileSync(marker, 'utf8');
  const objection = output ? pkg.version && objectionTo(pkg.version, output) : checkAndComplete(pkg);
  return objection ? [] : foldersOf(pkg);
}

/**
 * Marks a copy in the cache as complete, or else says why it will not do.
 * @param {Package} pkg
 * @returns {string | undefined} completes "The copy …"
 */
export function checkAndComplete(pkg) {
  const paths = pkg.programs.map((name) => which(name, foldersOf(pkg)));
  if (paths.includes(undefined)) return `lacks ${pkg.programs[paths.indexOf(undefined)]}`;
  const output = pkg.version ? outputOf(String(paths[0]), pkg.version.args) : 'any version';
  const objection = pkg.version && objectionTo(pkg.version, output);
  if (!objection) fs.writeFileSync(join(prefixOf(pkg), COMPLETE), output);
  return objection;
}

/** @param {Package} pkg */
function foldersOf(pkg) {
  const prefix = prefixOf(pkg);
  if (pkg.source === 'maker') return [join(prefix, pkg.release?.folder ?? '.')];
  const postgresql = join(prefix, 'usr/lib/postgresql');
  return [
    ...['bin', 'lib/cni', 'usr/bin', 'usr/sbin'].map((folder) => join(prefix, folder)),
    ...(fs.existsSync(postgresql) ? fs.readdirSync(postgresql) : []).map((major) =>
      join(postgresql, major, 'bin'),
    ),
  ];
}
