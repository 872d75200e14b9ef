import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { DEBIAN_KEYRING } from './packages.js';
import { cacheDir, isRoot, runAsRoot, runVisibly, say, which } from './shell.js';
import { findConda } from './sources.js';

/** @import { Package } from './packages.js' */

/** @param {Package[]} packages */
function bySource(packages) {
  return (/** @type {Package['source'][]} */ ...sources) =>
    packages.filter(({ source }) => sources.includes(source));
}

/**
 * What the user must do before the packages can be installed, or nothing.
 * @param {Package[]} packages
 */
export function adviceFor(packages) {
  const [apt, from] = [which('apt-get'), bySource(packages)];
  return [
    !apt &&
      from('debian', 'system').length > 0 &&
      `There is no apt-get, so install your system's equivalents of these Debian packages: ${listed(from('debian', 'system'))}.`,
    apt &&
      !isRoot() &&
      !which('sudo') &&
      from('system').length > 0 &&
      `There is no sudo, so run as root: apt-get install ${from('system')
        .map(({ name }) => name)
        .join(' ')}`,
  ]
    .filter(Boolean)
    .join(' ');
}

/**
 * Installs a package of conda-forge or Debian into a folder.
 * @param {Package} pkg
 * @param {string} prefix
 */
export function installPackaged(pkg, prefix) {
  return pkg.source === 'conda'
    ? createEnvironment(findConda() ?? 'conda', pkg.name, prefix)
    : unpackDeb(which('apt-get') ?? 'apt-get', pkg, prefix);
}

/** @param {Package[]} packages */
function listed(packages) {
  return packages.map(({ name, programs }) => `${name} (${programs.join(', ')})`).join('; ');
}

/**
 * @param {string} conda
 * @param {string} spec
 * @param {string} prefix
 */
function createEnvironment(conda, spec, prefix) {
  return runVisibly(conda, [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '--channel',
    'conda-forge',
    spec,
  ]);
}

/** @param {string[]} names */
export async function installOnSystem(names) {
  if (names.length === 0) return;
  const apt = which('apt-get') ?? 'apt-get';
  say(`Installing ${names.join(', ')} from Debian`);
  const script =
    '"$0" update -qq && DEBIAN_FRONTEND=noninteractive "$0" install -qq -y --no-install-recommends "$@" >/dev/null';
  await runAsRoot(`install ${names.join(', ')} with apt-get`, ['/bin/sh', '-c', script, apt, ...names]);
}

/** @type {Map<string, Promise<void>>} by the folder that has them */
const listsUpdated = new Map();

/**
 * With package lists of our own, since updating the system's needs root.
 * @param {string} apt
 * @param {Package} pkg
 * @param {string} prefix
 */
async function unpackDeb(apt, { name, metapackage, suite }, prefix) {
  const state = join(cacheDir(), suite ? `apt-${suite}` : 'apt');
  for (const folder of [join(state, 'lists/partial'), join(state, 'archives/partial'), prefix])
    fs.mkdirSync(folder, { recursive: true });
  const settings = [`Dir::State::Lists=${state}/lists`, `Dir::Cache=${state}`, 'APT::Sandbox::User=root'];
  if (suite) settings.push(...(await sourcesOf(suite, state)));
  const options = ['-qq', ...settings.flatMap((setting) => ['-o', setting])];
  if (!listsUpdated.has(state)) listsUpdated.set(state, runVisibly(apt, [...options, 'update']));
  await listsUpdated.get(state);
  const wanted = metapackage ? versionedPackage(apt, options, name) : name;
  await runVisibly(apt, [...options, 'download', wanted], { cwd: prefix });
  for (const file of fs.readdirSync(prefix).map((entry) => join(prefix, entry))) {
    await runVisibly('dpkg-deb', ['--extract', file, prefix]);
    fs.rmSync(file);
  }
}

/**
 * The settings with which apt sees one release of Debian, and none of the system's sources.
 * @param {string} suite
 * @param {string} state
 */
async function sourcesOf(suite, state) {
  // Ubuntu comes without Debian's keys.
  if (!fs.existsSync(DEBIAN_KEYRING)) await installOnSystem(['debian-archive-keyring']);
  const list = join(state, 'sources.list');
  fs.writeFileSync(list, `deb [signed-by=${DEBIAN_KEYRING}] http://deb.debian.org/debian ${suite} main\n`);
  return [
    `Dir::Etc::SourceList=${list}`,
    'Dir::Etc::SourceParts=/dev/null',
    'Dir::State::Status=/dev/null',
    'APT::Default-Release=',
    'Acquire::Languages=none',
  ];
}

/**
 * @param {string} apt
 * @param {string[]} options
 * @param {string} metapackage
 */
function versionedPackage(apt, options, metapackage) {
  const listing = execFileSync(join(dirname(apt), 'apt-cache'), [...options, 'depends', metapackage], {
    encoding: 'utf8',
  });
  const [name] = new RegExp(`${metapackage}-\\d+$`, 'm').exec(listing) ?? [];
  if (!name) throw new Error(`The package ${metapackage} does not depend on any ${metapackage}-<version>.`);
  return name;
}
