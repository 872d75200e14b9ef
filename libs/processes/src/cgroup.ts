import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { hasCode, readIfPresent } from '@ebbtide/files';
import { signalIfRunning } from './signals';

/** A short period, so that a cgroup over its quota runs in many short bursts and not in a few long ones. */
const CPU_PERIOD_US = 20_000;
/** The cgroup v1 CPU weight of one process, and the maximum weight. */
const SHARES = { usual: 1_024, most: 262_144 };
const REMOVAL_LIMIT_MS = 30_000;

/** A cgroup: one folder under v2, or a folder in each hierarchy under v1. With no folders, it limits nothing. */
export class Cgroup {
  constructor(readonly folders: readonly string[]) {}

  child(name: string): Cgroup {
    if (/^\.{0,2}$|\//.test(name)) throw new Error(`A cgroup can't be named "${name}".`);
    return new Cgroup(this.folders.map((folder) => join(folder, name)));
  }

  create(): void {
    for (const folder of this.folders) fs.mkdirSync(folder, { recursive: true });
  }

  /** Limits memory, and allows no swap beyond that. Returns false if there is no memory controller. */
  limitMemory(bytes: number): boolean {
    const isLimited = this.set({ 'memory.max': bytes, 'memory.limit_in_bytes': bytes });
    this.set({ 'memory.swap.max': 0, 'memory.memsw.limit_in_bytes': bytes });
    return isLimited;
  }

  /** Returns false if there is no CPU controller. */
  limitCpu(cores: number): boolean {
    const quota = Math.round(cores * CPU_PERIOD_US);
    try {
      return this.set({
        'cpu.max': `${quota} ${CPU_PERIOD_US}`,
        'cpu.cfs_period_us': CPU_PERIOD_US,
        'cpu.cfs_quota_us': quota,
      });
    } catch (error) {
      // v1 refuses a quota above that of an ancestor, which then is the limit.
      if (hasCode(error, 'EINVAL')) return true;
      throw error;
    }
  }

  /**
   * Under v1, a cgroup competes for CPU with each sibling process. This gives it the weight of that many processes, if
   * we have permission.
   */
  weighAs(processes: number): void {
    try {
      this.set({ 'cpu.shares': Math.min(SHARES.most, SHARES.usual * Math.max(1, processes)) });
    } catch (error) {
      if (!hasCode(error, 'EACCES')) throw error;
    }
  }

  /** How many of the cgroup's processes the OOM killer has killed. */
  outOfMemoryKills(): number {
    const events = this.filesNamed('memory.events', 'memory.oom_control').map(readIfPresent);
    return Number(/^oom_kill (\d+)/m.exec(events.join('\n'))?.[1] ?? 0);
  }

  /** Kills the processes in this cgroup and its children, and removes them all. It is idempotent. */
  async remove(): Promise<void> {
    const root = this.folders.find(isMountPoint);
    if (root) throw new Error(`${root} is not removed, because it is the root of a hierarchy.`);
    if (!(await pollUntil(() => this.folders.every(tryRemove), { timeoutMs: REMOVAL_LIMIT_MS })))
      throw new Error(`Processes remain in the cgroup ${this.folders.join(' or ')}.`);
  }

  /** Writes the control files that exist, and returns whether any does. */
  private set(values: Record<string, string | number>): boolean {
    const writes = Object.entries(values).flatMap(([name, value]) =>
      this.filesNamed(name).map((file) => ({ file, value })),
    );
    for (const { file, value } of writes) fs.writeFileSync(file, String(value));
    return writes.length > 0;
  }

  private filesNamed(...names: string[]): string[] {
    return this.folders.flatMap((folder) => names.map((name) => join(folder, name))).filter(fs.existsSync);
  }
}

export function processesInCgroup(folder: string): number[] {
  const pids = readIfPresent(join(folder, 'cgroup.procs'))?.split('\n') ?? [];
  // A process in another pid namespace is listed as 0.
  return pids.map(Number).filter((pid) => pid > 0);
}

/** Removing a hierarchy's root would kill every process of the machine. */
function isMountPoint(folder: string): boolean {
  const [own, parent] = [folder, dirname(folder)].map((path) => fs.statSync(path, { throwIfNoEntry: false }));
  return own !== undefined && parent !== undefined && own.dev !== parent.dev;
}

function tryRemove(folder: string): boolean {
  try {
    const children = fs.readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    if (!children.map(({ name }) => tryRemove(join(folder, name))).every(Boolean)) return false;
    for (const pid of processesInCgroup(folder)) signalIfRunning(pid, 'SIGKILL');
    fs.rmdirSync(folder);
    return true;
  } catch (error) {
    if (hasCode(error, 'EBUSY')) return false;
    if (hasCode(error, 'ENOENT')) return true;
    throw error;
  }
}
