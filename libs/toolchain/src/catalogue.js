import { currentCatalogue } from './catalogue-file.js';

/**
 * @typedef {object} Minor
 * @property {string} version the patch release that is used, such as `1.37.3`
 * @property {string} endOfLife the day on which upstream's support ends, as YYYY-MM-DD
 * @property {string} containerd the version of containerd that its nodes get
 * @property {string} [conda] the patch release that conda-forge has
 */

/**
 * `url`, `folder` and `image` may hold `{version}`, `{os}`, `{arch}`, and `{nodeArch}`, which is `x64` for `amd64`.
 * @typedef {object} Program
 * @property {string} [version] Kubernetes and containerd have none, since each minor names its own
 * @property {string} url the maker's download
 * @property {string} [folder] where the archive has its programs. Without it, the download is not an archive.
 * @property {Record<string, Record<string, string>>} checksums by version, then by platform or `any`
 * @property {VersionRange} [accepts] the versions that will do in place of the maker's release
 * @property {string} [conda] its package on conda-forge
 * @property {string} [image] its container image
 */

/** @typedef {{from: string, below?: string}} VersionRange */
/** @typedef {keyof typeof import('./catalogue.json').programs} ProgramName */
/** @typedef {{format: number, minors: Record<string, Minor>, programs: Record<ProgramName, Program>}} Catalogue */
/** @typedef {{name: ProgramName, version: string, url: string, folder?: string, checksum?: string}} Release */

/**
 * Orders versions by their numbers. A part that is left out counts as 0.
 * @param {string} one
 * @param {string} other
 */
export function compareVersions(one, other) {
  const [left = [], right = []] = [one, other].map((version) => version.split('.').map(Number));
  return [0, 1, 2].map((part) => (left[part] ?? 0) - (right[part] ?? 0)).find(Boolean) ?? 0;
}

/** The Kubernetes minor versions, oldest first. */
export function minorsOf(catalogue = currentCatalogue()) {
  return Object.keys(catalogue.minors).sort(compareVersions);
}

/**
 * @param {string} minor such as `1.37`
 * @returns {Minor}
 */
export function minorOf(minor, catalogue = currentCatalogue()) {
  const found = Object.hasOwn(catalogue.minors, minor) ? catalogue.minors[minor] : undefined;
  if (!found)
    throw new Error(
      `The catalogue has no Kubernetes ${JSON.stringify(minor)}. It has ${minorsOf(catalogue).join(', ')}.`,
    );
  return found;
}

/**
 * A maker's download, by default for this machine. It has no checksum if the catalogue lacks that platform.
 * @param {ProgramName} name
 * @param {{version?: string, platform?: string, catalogue?: Catalogue}} [options]
 * @returns {Release}
 */
export function releaseOf(
  name,
  { catalogue = currentCatalogue(), platform = thisPlatform(), ...options } = {},
) {
  const { url, folder, checksums, ...program } = catalogue.programs[name];
  const version = options.version ?? program.version;
  if (!version) throw new Error(`The version of ${name} depends on the Kubernetes minor version.`);
  return {
    name,
    version,
    url: expand(url, version, platform),
    folder: folder && expand(folder, version, platform),
    checksum: checksums[version]?.[platform] ?? checksums[version]?.['any'],
  };
}

/**
 * The reference of a program's container image, with its tag.
 * @param {ProgramName} name
 */
export function imageOf(name, catalogue = currentCatalogue()) {
  const { image, version } = catalogue.programs[name];
  if (!image || !version) throw new Error(`The catalogue has no image of ${name}.`);
  return expand(image, version, thisPlatform());
}

/** Such as `linux-amd64`. */
export function thisPlatform() {
  return `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
}

/**
 * @param {string} template
 * @param {string} version
 * @param {string} platform
 */
function expand(template, version, platform) {
  const [os = '', arch = ''] = platform.split('-');
  /** @type {Record<string, string>} */
  const values = { version, os, arch, nodeArch: arch === 'amd64' ? 'x64' : arch };
  return template.replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
}
