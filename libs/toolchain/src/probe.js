import { spawnSync } from 'node:child_process';
import { compareVersions } from './catalogue.js';
import { SYSTEM_FOLDERS, which } from './shell.js';

/** @import { Package } from './packages.js' */

/**
 * What a program prints, without its own path, which may hold a version too.
 * @param {string} program
 * @param {readonly string[]} args
 */
export function outputOf(program, args) {
  const { stdout, stderr } = spawnSync(program, args, {
    encoding: 'utf8',
    timeout: 60_000,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  return `${stdout ?? ''}${stderr ?? ''}`.replaceAll(program, '');
}

/** @param {string} output */
export function versionIn(output) {
  return /\d+\.\d+\.\d+/.exec(output)?.[0];
}

/**
 * Why a copy that printed this will not do, or nothing.
 * @param {NonNullable<Package['version']>} wanted
 * @param {string} output
 * @returns {string | undefined} completes "The copy …"
 */
export function objectionTo({ accepts, exactly, prints }, output) {
  const version = versionIn(output);
  if (prints) return prints.test(output) ? undefined : `does not print ${prints}`;
  if (!version) return `does not print a version, but ${JSON.stringify(output.trim().slice(0, 200))}`;
  if (exactly) return version === exactly ? undefined : `is version ${version}, and not ${exactly}`;
  if (accepts && compareVersions(version, accepts.from) < 0)
    return `is version ${version}, and ${accepts.from} or later is needed`;
  if (accepts?.below && compareVersions(version, accepts.below) >= 0)
    return `is version ${version}, and one before ${accepts.below} is needed`;
  return undefined;
}

/**
 * Whether a copy on PATH will do.
 * @param {Package} pkg
 * @param {string} path
 */
export function fits({ version, libraries }, path) {
  const forbidden = { none: / => /, system: / => (?!(\/usr)?\/lib)/ };
  if (libraries && forbidden[libraries].test(outputOf(which('ldd', SYSTEM_FOLDERS) ?? 'ldd', [path])))
    return false;
  return !version || !objectionTo(version, outputOf(path, version.args));
}
