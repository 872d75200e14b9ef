import { existsSync, rmSync } from 'node:fs';
import { cachedFolders, checkAndComplete, prefixOf } from './cache.js';
import { adviceFor, installOnSystem, installPackaged } from './installers.js';
import { withLock } from './lock.js';
import { fits } from './probe.js';
import { toolsFor, unpackRelease } from './releases.js';
import { cacheDir, say, SYSTEM_FOLDERS, which } from './shell.js';
import { choicesFor } from './sources.js';

/** @import { Package } from './packages.js' */

/**
 * Uses a program on PATH if its version fits, then one in the cache, and installs the rest.
 * @param {readonly Package[]} packages
 * @returns {Promise<Record<string, string>>} the path of each program
 */
export async function ensurePackages(packages) {
  const found = packages.map(locate);
  const missing = packages.filter((_, index) => !found[index]);
  const installed = missing.length > 0 && (await withLock(`cache ${cacheDir()}`, () => install(missing)));
  return Object.assign({}, ...found, installed);
}

/**
 * @param {Package} pkg
 * @returns {Record<string, string> | undefined} the path of each of its programs
 */
export function locate(pkg) {
  const inFolders = (/** @type {string[] | undefined} */ folders) => {
    const paths = pkg.programs.map((name) => /** @type {const} */ ([name, which(name, folders) ?? '']));
    return paths.every(([, path]) => path !== '') ? Object.fromEntries(paths) : undefined;
  };
  if (pkg.file && !existsSync(pkg.file)) return undefined;
  if (pkg.source === 'system') return inFolders(SYSTEM_FOLDERS);
  const { onPath, cached } = choicesFor(pkg);
  const own = onPath ? inFolders(undefined) : undefined;
  if (own && Object.values(own).every((path) => fits(pkg, path))) return own;
  return cached.map((choice) => inFolders(cachedFolders(choice))).find(Boolean);
}

/**
 * The caller holds the cache's lock.
 * @param {readonly Package[]} packages
 * @returns {Promise<Record<string, string>>}
 */
async function install(packages) {
  // Another process may have installed some while we waited for the lock.
  const missing = packages.filter((pkg) => !locate(pkg));
  const advice = adviceFor(missing.filter(({ release }) => !release));
  if (advice) throw new Error(`Programs are missing. ${advice}`);
  await installOnSystem(missing.filter(({ source }) => source === 'system').map(({ name }) => name));
  /** @type {Record<string, string>} */
  const paths = {};
  for (const pkg of packages) {
    // One download may provide several packages.
    if (pkg.source !== 'system' && !locate(pkg)) await installFirstOf(choicesFor(pkg).installable);
    const found = locate(pkg);
    if (!found)
      throw new Error(
        `${pkg.name} was installed, and does not provide ${pkg.file ?? pkg.programs.join(', ')}.`,
      );
    Object.assign(paths, found);
  }
  return paths;
}

/** @param {Package[]} choices */
async function installFirstOf([first, ...others]) {
  if (!first) return;
  await installInCache(first).catch((error) => {
    if (others.length === 0) throw error;
    say(`${error.message} Its maker's release is used instead`);
    return installFirstOf(others);
  });
}

/** @param {Package} pkg */
async function installInCache(pkg) {
  const prefix = prefixOf(pkg);
  const release = pkg.source === 'maker' ? pkg.release : undefined;
  const tools = release ? await install(toolsFor(release)) : {};
  say(`Installing ${pkg.name} into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  try {
    await (release ? unpackRelease(release, prefix, tools) : installPackaged(pkg, prefix));
    const objection = checkAndComplete(pkg);
    if (objection)
      throw new Error(`The copy of ${pkg.name} that was fetched ${objection}. ${remedyFor(pkg)}`.trim());
  } catch (error) {
    rmSync(prefix, { recursive: true, force: true });
    throw error;
  }
}

/** @param {Package} pkg */
function remedyFor({ source, release, cachedOnly, programs }) {
  if (source === 'maker') return 'Correct its entry in a file that EBB_CATALOGUE names.';
  return release || cachedOnly ? '' : `Put a suitable ${programs.join(', ')} on PATH.`;
}
