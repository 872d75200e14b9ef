import { randomInt } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';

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

/**
 * Under cgroup v1, a process that meets its memory limit waits for pages that are being written back, even if it is
 * the one that would write them, as a FUSE or NBD daemon is. So such daemons get a cgroup beside the guest's.
 */
export function planFlusherCgroup(cgroups: Cgroup[]): Cgroup | undefined {
  const memory = cgroups.find(({ controllers }) => controllers.includes('memory'));
  return memory && { ...memory, path: `${memory.path}-flushers` };
}

/** Some of the CPUs that we may use, or all of them if that is fewer than were asked for. */
export function chooseCpus(count: number): number[] {
  const allowed =
    /^Cpus_allowed_list:\s*(\S+)/m.exec(fs.readFileSync('/proc/self/status', 'utf8'))?.[1] ?? '0';
  const all = allowed.split(',').flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
  const start = randomInt(all.length);
  return [...all.slice(start), ...all.slice(0, start)].slice(0, count).sort((a, b) => a - b);
}

export function createCgroups(cgroups: Cgroup[], memoryMiB: number, hostCpus: number[]): void {
  for (const { controllers, path } of cgroups) {
    if (controllers.length === 0) enableControllers();
    fs.mkdirSync(path);
    const limits = {
      'memory.max': memoryMiB * 2 ** 20,
      'memory.limit_in_bytes': memoryMiB * 2 ** 20,
      'pids.max': MAX_PROCESSES,
      // A cpuset is used instead of a CPU quota, because under v1 the kernel would reject any container with a limit
      // above the quota.
      'cpuset.cpus': hostCpus.join(','),
      ...(controllers.includes('cpuset') && {
        'cpuset.mems': fs.readFileSync(join(path, '../cpuset.mems'), 'utf8'),
      }),
    };
    for (const [file, value] of Object.entries(limits)) {
      if (fs.existsSync(join(path, file))) fs.writeFileSync(join(path, file), String(value));
    }
  }
}

/** Under v2 a cgroup has only the controllers that its parent hands down, and systemd often leaves out cpuset. */
function enableControllers(): void {
  fs.writeFileSync(join(ROOT, 'cgroup.subtree_control'), '+cpu +cpuset +memory +pids');
}
