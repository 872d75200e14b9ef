import { spawnSync } from 'node:child_process';
import { adviceFor } from './installers.js';
import { defaultMinor, minorsAround } from './minors.js';
import {
  IMAGE_TOOLS,
  minorPackages,
  nodePackage,
  PEBBLE,
  QEMU,
  REGISTRY_TOOLS,
  stackPackages,
  testTools,
} from './packages.js';
import { ensurePackages, locate } from './provide.js';
import { choicesFor } from './sources.js';

/** @import { Package } from './packages.js' */
/** @typedef {Record<ReturnType<typeof stackPackages>[number]['programs'][number], string>} StackPrograms */
/** @typedef {Record<ReturnType<typeof minorPackages>[number]['programs'][number], string>} MinorPrograms */

/** @returns {Promise<string>} the path of a Node that is new enough */
export async function ensureNode() {
  const { node = '' } = await ensurePackages([nodePackage()]);
  // What is on PATH may be a version manager's shim, which answers differently in another folder.
  return spawnSync(node, ['-p', 'process.execPath'], { encoding: 'utf8' }).stdout.trim();
}

/**
 * @param {string} [minor] the stack's newest Kubernetes minor version
 * @returns {Promise<StackPrograms>} the path of each program that the local stack runs
 */
export async function ensureStackPrograms(minor = defaultMinor()) {
  if (process.platform !== 'linux')
    throw new Error('The local stack needs Linux: its guests run in Linux namespaces.');
  return /** @type {StackPrograms} */ (await ensurePackages(stackPackages(minor)));
}

/**
 * Installs only some of the stack's programs.
 * @template {keyof StackPrograms} Name
 * @param {readonly Name[]} names
 * @returns {Promise<Record<Name, string>>} the path of each
 */
export function ensurePrograms(names) {
  /** @type {readonly Package[]} */
  const packages = stackPackages(defaultMinor());
  return ensurePackages(packages.filter(({ programs }) => names.some((name) => programs.includes(name))));
}

/**
 * @param {string[]} [minors] by default, those of a new stack
 * @returns {Promise<Record<string, MinorPrograms>>} by minor version, the programs that differ between them
 */
export async function ensureKubernetes(minors = minorsAround([defaultMinor()])) {
  /** @type {Record<string, MinorPrograms>} */
  const programs = {};
  for (const minor of minors)
    programs[minor] = /** @type {MinorPrograms} */ (await ensurePackages(minorPackages(minor)));
  return programs;
}

/** The packages that `ensureStackPrograms` would install, and what the user must do first. */
export function missingForStack() {
  return missingOf(stackPackages(defaultMinor()));
}

/** @returns {Promise<Record<string, string>>} the path of each program that only tests run */
export function ensureTestTools() {
  return ensurePackages(testTools());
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
  return missingOf([...QEMU, ...(buildsImage ? IMAGE_TOOLS : [])]);
}

/** Installs the programs that build the qemu driver's default image. */
export async function ensureImageTools() {
  await ensurePackages([...QEMU, ...IMAGE_TOOLS]);
}

/** @param {readonly Package[]} packages */
function missingOf(packages) {
  const missing = packages
    .filter((pkg) => !locate(pkg))
    .flatMap((pkg) => choicesFor(pkg).installable.slice(0, 1));
  return { names: [...new Set(missing.map(({ name }) => name))], advice: adviceFor(missing) };
}
