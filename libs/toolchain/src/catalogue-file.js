import { readFileSync, statSync } from 'node:fs';
import shipped from './catalogue.json' with { type: 'json' };

/** @import { Catalogue } from './catalogue.js' */

const MAX_BYTES = 2 ** 20;
const MINOR = /^1\.[1-9]\d{1,2}$/;
const VERSION = /^\d{1,4}\.\d{1,4}\.\d{1,4}$/;
const RANGE_END = /^\d{1,4}(\.\d{1,4}){0,2}$/;
const DAY = /^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$/;
const CHECKSUM = /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/;
const DOWNLOAD = /^https?:\/\/[\w.:-]+\/[\w./{}+~%-]{1,500}$/;
const FOLDER = /^(\.|[\w{][\w.{}-]*(\/[\w{][\w.{}-]*)*)$/;
const CONDA_SPEC = /^\w[\w.,=<>-]{0,99}$/;

/**
 * The outside programs that this release of Ebbtide uses.
 * @type {Catalogue}
 */
export const CATALOGUE = shipped;

/** @type {Map<string, Catalogue>} by its file, which is read once, so that an edit can't break a running service */
const changed = new Map();

/**
 * The catalogue in use: the shipped one, with the changes in the file that `EBB_CATALOGUE` names.
 * @returns {Catalogue}
 */
export function currentCatalogue() {
  const file = process.env['EBB_CATALOGUE'];
  if (!file) return CATALOGUE;
  const catalogue = changed.get(file) ?? withChanges(file);
  changed.set(file, catalogue);
  return catalogue;
}

/** @param {string} file */
function withChanges(file) {
  try {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_BYTES) throw new Error('It must be a file of at most 1 MiB.');
    const catalogue = /** @type {Catalogue} */ (patched(CATALOGUE, JSON.parse(readFileSync(file, 'utf8'))));
    const [fault] = faultsOf(catalogue);
    if (fault) throw new Error(fault);
    return catalogue;
  } catch (cause) {
    throw new Error(`EBB_CATALOGUE (${file}) can't be used. ${/** @type {Error} */ (cause).message}`, {
      cause,
    });
  }
}

/**
 * Applies a JSON merge patch (RFC 7386).
 * @param {unknown} base
 * @param {unknown} patch
 * @returns {unknown}
 */
function patched(base, patch) {
  if (!isObject(patch)) return patch;
  const merged = new Map(Object.entries(isObject(base) ? base : {}));
  for (const [key, value] of Object.entries(patch))
    if (value === null) merged.delete(key);
    else merged.set(key, patched(merged.get(key), value));
  return Object.fromEntries(merged);
}

/**
 * @param {unknown} value
 * @returns {value is object}
 */
function isObject(value) {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * What is wrong with a catalogue, whose type is not yet certain.
 * @param {Catalogue} catalogue
 * @returns {Generator<string>}
 */
function* faultsOf(catalogue) {
  /** @type {(path: string, value: unknown, form: RegExp, example: string) => string[]} */
  const like = (path, value, form, example) =>
    typeof value === 'string' && form.test(value) ? [] : [`${path} must be ${example}.`];
  /** @type {typeof like} */
  const ifGiven = (path, value, ...rest) => (value === undefined ? [] : like(path, value, ...rest));

  if (!isObject(catalogue) || !isObject(catalogue.minors) || !isObject(catalogue.programs))
    return yield 'It must be an object, and so must its minors and programs.';
  const { format, minors, programs, ...others } = catalogue;
  if (format !== CATALOGUE.format) yield `format must be ${CATALOGUE.format}.`;
  for (const key of Object.keys(others)) yield `${key} is not a part of the catalogue.`;
  for (const name of Object.keys(programs))
    if (!Object.hasOwn(CATALOGUE.programs, name))
      yield `programs.${name} is not a program that Ebbtide uses.`;

  for (const name of /** @type {(keyof typeof programs)[]} */ (Object.keys(CATALOGUE.programs))) {
    const { version, url, folder, accepts, conda, checksums } = programs[name] ?? {};
    const path = `programs.${name}`;
    if (!isObject(checksums)) return yield `${path} must be an object that has checksums.`;
    yield* like(`${path}.url`, url, DOWNLOAD, 'an HTTP or HTTPS URL with no query');
    yield* ifGiven(`${path}.folder`, folder, FOLDER, 'a folder inside the archive');
    yield* ifGiven(`${path}.conda`, conda, CONDA_SPEC, "a conda package's name and version");
    if (accepts) yield* like(`${path}.accepts.from`, accepts.from, RANGE_END, 'a version such as 1.2');
    yield* ifGiven(`${path}.accepts.below`, accepts?.below, RANGE_END, 'a version such as 1.2');
    for (const [each, byPlatform] of Object.entries(checksums))
      for (const checksum of isObject(byPlatform) ? Object.values(byPlatform) : [undefined])
        yield* like(
          `Each checksum in ${path}.checksums.${each}`,
          checksum,
          CHECKSUM,
          'sha256:HEX or sha512:HEX',
        );
    if (!CATALOGUE.programs[name].version) continue;
    yield* like(`${path}.version`, version, VERSION, 'a version such as 1.2.3');
    if (!checksums[String(version)]) yield `${path}.checksums must have ${version}.`;
  }

  if (Object.keys(minors).length === 0) yield 'minors must not be empty.';
  for (const [minor, { version, endOfLife, containerd, conda }] of Object.entries(minors)) {
    const path = `minors.${minor}`;
    yield* like(`The key of ${path}`, minor, MINOR, 'a minor version such as 1.37');
    yield* like(`${path}.version`, version, VERSION, `a version such as ${minor}.0`);
    if (!String(version).startsWith(`${minor}.`)) yield `${path}.version must start with ${minor}.`;
    yield* like(`${path}.endOfLife`, endOfLife, DAY, 'a date, written as YYYY-MM-DD');
    yield* like(`${path}.containerd`, containerd, VERSION, 'a version such as 2.3.4');
    yield* ifGiven(`${path}.conda`, conda, VERSION, `a version such as ${minor}.0`);
    if (!programs.kubernetes.checksums[version]) yield `programs.kubernetes.checksums must have ${version}.`;
    if (!programs.containerd.checksums[containerd])
      yield `programs.containerd.checksums must have ${containerd}.`;
  }
}
