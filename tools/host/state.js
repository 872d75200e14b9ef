// Reads what a run could change in the host's kernel. It needs no privilege.
import * as fs from 'node:fs';
import { join } from 'node:path';

/** @typedef {'sysctl' | 'module' | 'mount' | 'cgroup' | 'loop device'} Kind */
/** @typedef {Record<Kind, Map<string, string>>} HostState each thing's value, by its name */
/** @typedef {{kind: Kind, name: string, before?: string | undefined, after?: string | undefined}} Difference */

/** Counters that root may set, the settings of single interfaces, and a folder that systemd mounts when it is read. */
const NOT_SETTINGS =
  /^\/proc\/sys\/(kernel\/(ns_last_pid|\w+_next_id|hung_task_warnings)|fs\/binfmt_misc|net\/\w+\/(conf|neigh)\/(?!(all|default)$)[^/]+)$/;

/** @returns {HostState} */
export function readHostState() {
  const modules = linesOf('/proc/modules').map((line) => line.split(' ')[0] ?? '');
  const loops = fs.globSync('loop*', { cwd: '/sys/block' }).flatMap((name) => {
    const file = read(`/sys/block/${name}/loop/backing_file`);
    return file ? [/** @type {const} */ ([name, file])] : [];
  });
  return {
    sysctl: new Map(sysctlsIn('/proc/sys')),
    module: new Map(modules.map((name) => [name, 'loaded'])),
    mount: mounts(),
    cgroup: new Map(foldersIn('/sys/fs/cgroup').map((path) => [path, 'present'])),
    'loop device': new Map(loops),
  };
}

/**
 * @param {HostState} before
 * @param {HostState} after
 * @returns {Difference[]}
 */
export function differencesBetween(before, after) {
  return /** @type {Kind[]} */ (Object.keys(before)).flatMap((kind) =>
    [...new Set([...before[kind].keys(), ...after[kind].keys()])]
      .map((name) => ({ kind, name, before: before[kind].get(name), after: after[kind].get(name) }))
      .filter((each) => each.before !== each.after),
  );
}

/**
 * Empty if the file can't be read, since anything in /proc and /sys may vanish at any time.
 * @param {string} path
 */
export function read(path) {
  try {
    return fs.readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

/** @param {string} path */
export function linesOf(path) {
  return read(path).split('\n').filter(Boolean);
}

/** @param {string} folder */
function entriesOf(folder) {
  try {
    return fs.readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/**
 * A file that nobody may write is a counter. One that only root may read is a key, or does something when it is read.
 * @param {string} folder
 * @returns {[string, string][]}
 */
function sysctlsIn(folder) {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (NOT_SETTINGS.test(path)) return [];
    if (entry.isDirectory()) return sysctlsIn(path);
    if (((fs.statSync(path, { throwIfNoEntry: false })?.mode ?? 0) & 0o204) !== 0o204) return [];
    return [[path.slice('/proc/sys/'.length).replaceAll('/', '.'), read(path).replace(/\s+/g, ' ')]];
  });
}

/**
 * @param {string} folder
 * @returns {string[]}
 */
function foldersIn(folder) {
  return entriesOf(folder)
    .filter((entry) => entry.isDirectory())
    .flatMap(({ name }) => [join(folder, name), ...foldersIn(join(folder, name))]);
}

/** By mount point. Mounts that are stacked on one are listed together. */
function mounts() {
  /** @type {Map<string, string>} */
  const found = new Map();
  for (const line of linesOf('/proc/self/mountinfo')) {
    const [own = '', common = ''] = line.split(' - ');
    const [, , , root, point = '', options = ''] = own.split(' ');
    const [type, source] = common.split(' ');
    const mount = `${type} ${source}${root === '/' ? '' : `[${root}]`} ${options.slice(0, 2)}`;
    found.set(point, found.has(point) ? `${found.get(point)}, ${mount}` : mount);
  }
  return found;
}
