import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { linesOf, read } from './state.js';

/** @typedef {{pid: string, id: string, name: string, parent: string, hasTerminal: boolean}} Process */

/** systemd makes and removes these cgroups by itself, for example for sudo's session. */
const SYSTEMD_UNIT = /\.(slice|scope|service)$/;

/**
 * Tells what this process and its descendants have made from what other programs have.
 *
 * Descendants are marked by their limit on file locks, which Linux does not enforce. Unlike a parent or a variable, a
 * limit stays with a daemon. sudo may reset it, so root's processes are also known by their parents and their folders.
 */
export class Run {
  /** The names of the temporary folders that its processes were given. @type {Set<string>} */
  folders = new Set();
  /** The names of the outermost new cgroups that its processes were in. @type {Set<string>} */
  cgroups = new Set();
  /** The names of the other programs that ran meanwhile. @type {Set<string>} */
  otherPrograms = new Set();
  /** Whether a process is the run's, by its id. @type {Map<string, boolean>} */
  #isOwn = new Map(listProcesses().map(({ id }) => [id, false]));
  #mark = randomInt(2 ** 20, 2 ** 30);
  #earlierFolders = new Set(fs.readdirSync(tmpdir()));
  #earlierCgroups;

  /** @param {Iterable<string>} cgroups the paths of those that exist already */
  constructor(cgroups) {
    const paths = [...cgroups, ...linesOf('/proc/self/cgroup')];
    this.#earlierCgroups = new Set(paths.flatMap((path) => path.split('/')));
    execFileSync('prlimit', [`--pid=${process.pid}`, `--locks=${this.#mark}:`]);
  }

  /** Learns from the processes that run now, and describes those that are the run's. */
  observe() {
    const all = listProcesses();
    const ownPids = new Set();
    const described = [];
    for (const each of all) {
      if (!this.#isOwn.has(each.id))
        this.#isOwn.set(each.id, ownPids.has(each.parent) || this.#belongs(each));
      if (!this.#isOwn.get(each.id)) {
        this.otherPrograms.add(each.name);
        continue;
      }
      ownPids.add(each.pid);
      const folders = this.#foldersOf(each.pid);
      for (const folder of folders) this.folders.add(folder);
      for (const cgroup of this.#cgroupsOf(each.pid)) this.cgroups.add(cgroup);
      // Its arguments are not shown, since they may hold a secret.
      described.push(`process ${each.pid}: ${each.name} still runs${folders[0] ? `, in ${folders[0]}` : ''}`);
    }
    return described;
  }

  /** @param {Process} process */
  #belongs({ pid, hasTerminal }) {
    if (new RegExp(`^Max file locks +${this.#mark} `, 'm').test(read(`/proc/${pid}/limits`))) return true;
    // A person may be reading a log in one of the folders.
    const isRootsDaemon = !hasTerminal && /^Uid:\t0\t/m.test(read(`/proc/${pid}/status`));
    if (process.getuid?.() === 0 || !isRootsDaemon) return false;
    return this.#foldersOf(pid).some((name) => this.folders.has(name));
  }

  /** @param {string} pid */
  #foldersOf(pid) {
    const names = read(`/proc/${pid}/cmdline`)
      .split(`${tmpdir()}/`)
      .slice(1)
      .flatMap((rest) => /^ebbtide-[\w-]+-\w{6}\b/.exec(rest)?.[0] ?? []);
    return names.filter((name) => !this.#earlierFolders.has(name));
  }

  /** @param {string} pid */
  #cgroupsOf(pid) {
    const isNew = (/** @type {string} */ name) =>
      !['', '..'].includes(name) && !this.#earlierCgroups.has(name) && !SYSTEMD_UNIT.test(name);
    return linesOf(`/proc/${pid}/cgroup`).flatMap((line) => line.split('/').slice(1).find(isNew) ?? []);
  }
}

/**
 * Without zombies, and with parents before their children.
 * @returns {Process[]}
 */
function listProcesses() {
  const found = fs.readdirSync('/proc').flatMap((pid) => {
    const [, name, rest] = (/^\d+$/.test(pid) && /\((.*)\) (.*)/s.exec(read(`/proc/${pid}/stat`))) || [];
    const fields = rest?.split(' ') ?? [];
    const [state, parent = '', terminal, started] = [fields[0], fields[1], fields[4], Number(fields[19])];
    if (name === undefined || state === 'Z') return [];
    return [{ pid, id: `${pid}/${started}`, name, parent, hasTerminal: terminal !== '0', started }];
  });
  return found.sort((a, b) => a.started - b.started || Number(a.pid) - Number(b.pid));
}
