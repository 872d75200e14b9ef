import { randomInt } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { hasCode, pollUntil } from '@ebbtide/host';
import type { GuestSpec } from './spec';

const ROOT = '/sys/fs/cgroup';
const MAX_PROCESSES = 32_768;

/** A guest's own cgroup in one hierarchy. `controllers` is empty for cgroup v2. */
export interface Cgroup {
  controllers: string[];
  /** The name under which the hierarchy is mounted. */
  mount: string;
  path: string;
}

export function planCgroups(name: string): Cgroup[] {
  // Under v2, only the root may have both processes and limited children, so the guest can't go under our own.
  if (fs.existsSync(join(ROOT, 'cgroup.controllers')))
    return [{ controllers: [], mount: '', path: join(ROOT, name) }];
  return fs
    .readFileSync('/proc/self/cgroup', 'utf8')
    .split('\n')
    .flatMap((line) => {
      const [, list, own = ''] = /^\d+:([^:]+):(.*)$/.exec(line) ?? [];
      const link = list && join(ROOT, list.replace('name=', '').split(',')[0] ?? '');
      if (!list || !link || !fs.existsSync(link)) return [];
      const hierarchy = fs.realpathSync(link);
      return [{ controllers: list.split(','), mount: basename(hierarchy), path: join(hierarchy, own, name) }];
    });
}

export function createCgroups(cgroups: Cgroup[], { cpus, memoryMiB }: GuestSpec): void {
  for (const { controllers, path } of cgroups) {
    fs.mkdirSync(path);
    const limits = {
      'memory.max': memoryMiB * 2 ** 20,
      'memory.limit_in_bytes': memoryMiB * 2 ** 20,
      'cpu.max': `${cpus * 100_000} 100000`,
      'pids.max': MAX_PROCESSES,
      // Not a quota: under v1 that would make the kernel refuse any container whose limit is higher.
      ...(controllers.includes('cpuset') && cpusetOf(join(path, '..'), cpus)),
    };
    for (const [file, value] of Object.entries(limits)) {
      if (fs.existsSync(join(path, file))) fs.writeFileSync(join(path, file), String(value));
    }
  }
}

function cpusetOf(parent: string, cpus: number): Record<string, string> {
  const read = (file: string): string => fs.readFileSync(join(parent, file), 'utf8').trim();
  const all = read('cpuset.cpus')
    .split(',')
    .flatMap((range) => {
      const [first = 0, last = first] = range.split('-').map(Number);
      return Array.from({ length: last - first + 1 }, (_, index) => first + index);
    });
  const start = randomInt(all.length);
  const chosen = [...all.slice(start), ...all.slice(0, start)].slice(0, cpus);
  return { 'cpuset.cpus': chosen.join(','), 'cpuset.mems': read('cpuset.mems') };
}

/** Waits for the guest's last processes to leave. */
export async function removeCgroups(cgroups: Cgroup[]): Promise<void> {
  const removed = await pollUntil(() => cgroups.every(({ path }) => tryRemove(path)), { timeoutMs: 30_000 });
  if (!removed) throw new Error(`Processes remain in the cgroup ${cgroups[0]?.path}.`);
}

function tryRemove(path: string): boolean {
  try {
    const children = fs.readdirSync(path, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    if (!children.every(({ name }) => tryRemove(join(path, name)))) return false;
    fs.rmdirSync(path);
    return true;
  } catch (error) {
    if (hasCode(error, 'EBUSY')) return false;
    if (hasCode(error, 'ENOENT')) return true;
    throw error;
  }
}
