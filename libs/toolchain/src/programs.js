import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { adviceFor, cachedFolders, findConda, install } from './installers.js';
import { withLock } from './lock.js';
import {
  IMAGE_TOOLS,
  NODE,
  OLDER_KUBERNETES,
  PEBBLE,
  QEMU,
  REGISTRY_TOOLS,
  STACK,
  TEST_TOOLS,
} from './packages.js';
import { cacheDir, say, SYSTEM_FOLDERS, which } from './shell.js';

/** @import { MINOR_PROGRAMS, Package } from './packages.js' */
/** @typedef {Record<(typeof STACK)[number]['programs'][number], string>} StackPrograms */
/** @typedef {Record<(typeof MINOR_PROGRAMS)[number], string>} MinorPrograms */

/** @returns {Promise<string>} the path of a Node that is new enough */
export async function ensureNode() {
  const { node = '' } = await ensurePackages([NODE]);
  // What is on PATH may be a version manager's shim, which answers differently in another folder.
  return spawnSync(node, ['-p', 'process.execPath'], { encoding: 'utf8' }).stdout.trim();
}

/** @returns {Promise<StackPrograms>} the path of each program that the local stack runs */
export async function ensureStackPrograms() {
  if (process.platform !== 'linux')
    throw new Error('The local stack needs Linux: its guests run in Linux namespaces.');
  return /** @type {StackPrograms} */ (await ensurePackages(STACK));
}

/** The packages that `ensureStackPrograms` would install, and what the user must do first. */
export function missingForStack() {
  const missing = STACK.filter((pkg) => !locate(pkg));
  return { names: missing.map(({ name }) => name), advice: adviceFor(missing) };
}

/** @returns {Promise<Record<string, string>>} the path of each program that only tests run */
export function ensureTestTools() {
  return ensurePackages(TEST_TOOLS);
}

/** @returns {Promise<Record<string, string>>} the paths of the test ACME server and of its DNS server */
export function ensurePebble() {
  return ensurePackages([PEBBLE]);
}

/** @returns {Promise<Record<'docker-registry' | 'skopeo', string>>} the path of each */
export function ensureRegistryTools() {
  return ensurePackages(REGISTRY_TOOLS);
}

/** Installs the programs that the qemu driver runs. */
export async function ensureQemu() {
  if (process.platform !== 'linux' || process.arch !== 'x64')
    throw new Error('The qemu driver needs Linux on x86-64.');
  await ensurePackages(QEMU);
}

/**
 * The packages that the qemu driver would install, and what the user must do first.
 * @param {boolean} buildsImage
 */
export function missingForQemu(buildsImage) {
  const missing = [...QEMU, ...(buildsImage ? IMAGE_TOOLS : [])].filter((pkg) => !locate(pkg));
  return { names: missing.map(({ name }) => name), advice: adviceFor(missing) };
}

/** Installs the programs that build the qemu driver's default image. */
export async function ensureImageTools() {
  await ensurePackages([...QEMU, ...IMAGE_TOOLS]);
}

/**
 * The stack works without them, so a machine with no conda goes without.
 * @returns {Promise<Record<string, MinorPrograms>>} by minor, the programs of the older Kubernetes versions
 */
export async function ensureOlderKubernetes() {
  /** @type {Record<string, MinorPrograms>} */
  const minors = {};
  for (const [minor, pkg] of Object.entries(OLDER_KUBERNETES)) {
    if (locate(pkg) || findConda())
      minors[minor] = /** @type {MinorPrograms} */ (await ensurePackages([pkg]));
    else
      say(`Kubernetes ${minor} is not offered, since there is no micromamba, mamba or conda to install it`);
  }
  return minors;
}

/**
 * Uses a program on PATH if its version fits, then one in the cache, and installs the rest.
 * @param {readonly Package[]} packages
 * @returns {Promise<Record<string, string>>} the path of each program
 */
export async function ensurePackages(packages) {
  const found = new Map(packages.map((pkg) => [pkg, locate(pkg)]));
  const missing = packages.filter((pkg) => !found.get(pkg));
  if (missing.length > 0) {
    // Another process may have installed some while we waited for the lock.
    await withLock(`cache ${cacheDir()}`, () => install(missing.filter((pkg) => !locate(pkg))));
  }
  return Object.fromEntries(
    packages.flatMap((pkg) => {
      const paths = found.get(pkg) ?? locate(pkg);
      if (!paths)
        throw new Error(`${pkg.name} was installed, and does not provide ${pkg.programs.join(', ')}.`);
      return paths;
    }),
  );
}

/**
 * @param {Package} pkg
 * @returns {[name: string, path: string][] | undefined}
 */
function locate(pkg) {
  const inFolders = (
    /** @type {string[] | undefined} */ folders,
    accept = (/** @type {string} */ path) => path !== '',
  ) => {
    const paths = pkg.programs.map(
      (name) => /** @type {[string, string]} */ ([name, which(name, folders) ?? '']),
    );
    return paths.every(([, path]) => path !== '' && accept(path)) ? paths : undefined;
  };
  if (pkg.file && !existsSync(pkg.file)) return undefined;
  if (pkg.source === 'system') return inFolders(SYSTEM_FOLDERS);
  if (pkg.cachedOnly) return inFolders(cachedFolders(pkg));
  return inFolders(undefined, (path) => fits(pkg, path)) ?? inFolders(cachedFolders(pkg));
}

/**
 * @param {Package} pkg
 * @param {string} path
 */
function fits({ version, libraries }, path) {
  const said = (/** @type {string} */ program, /** @type {string[]} */ args) => {
    const { stdout, stderr } = spawnSync(program, args, {
      encoding: 'utf8',
      timeout: 20_000,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    return `${stdout}${stderr}`;
  };
  const forbidden = { none: / => /, system: / => (?!(\/usr)?\/lib)/ };
  if (libraries && forbidden[libraries].test(said(which('ldd', SYSTEM_FOLDERS) ?? 'ldd', [path])))
    return false;
  return !version || version.fits.test(said(path, version.args));
}
