import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { HOSTING_PREFIX, listProcesses } from '@ebbtide/local-stack';
import { commandLines } from '@ebbtide/processes';
import { planCgroups } from '@ebbtide/sandbox';
import { SERVICES } from '@ebbtide/sdk';
import { etcdKeys } from '../support/etcd';
import { asRoot } from '../support/shell';
import type { Stack } from '../support/stack';
import { liveDataOf, liveHeapOf } from './live-heap';

/** What a stack holds, by name. Memory and heaps are in MiB, and all else is a count. */
export type Census = Record<string, number>;

const lines = (text: string) => text.split('\n').filter(Boolean);

/** The live data of Ebbtide's own programs, in KiB. */
export async function measureLiveData({ folder }: Stack): Promise<Census> {
  const census: Census = {};
  for (const name of [...SERVICES, 'bidder-1'])
    census[name] = Math.round((await liveDataOf(folder.daemon(name).pid()!, folder.log(name))) / 1_024);
  return census;
}

/** `guests` has the id of every guest that the stack has had. */
export async function takeCensus(stack: Stack, guests: string[]): Promise<Census> {
  const { folder, dir } = stack;
  const places = [folder.run(), folder.data('gateway'), folder.data('bidders')];
  const files = lines(await asRoot('find', ...places, '-type', 'f'));
  const keptLogs = files.filter((file) => file.startsWith(folder.data('gateway/kept-logs')));
  const census: Census = {
    processes: [...commandLines().values()].filter((args) => args.some((arg) => arg.includes(dir))).length,
    mounts: lines(readFileSync('/proc/self/mountinfo', 'utf8')).filter((line) => line.includes(dir)).length,
    interfaces: readdirSync('/sys/class/net').filter((name) => guests.some((id) => name.includes(id))).length,
    cgroups: guests.flatMap((id) => planCgroups(`sandbox-${id}`)).filter(({ path }) => existsSync(path))
      .length,
    'loop devices': lines(await asRoot('/sbin/losetup', '--noheadings', '--output=BACK-FILE')).filter(
      (file) => guests.some((id) => file.includes(id)),
    ).length,
    files: files.length - keptLogs.length,
    'files of kept logs': keptLogs.length,
  };
  for (const { name, pid } of listProcesses(folder)) {
    if (readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(`${process.execPath}\0`))
      census[`live heap of ${name}`] = Math.round((await liveHeapOf(pid, folder.log(name))) / 2 ** 18) / 4;
    // Without the pages of files, which the kernel takes back as it likes.
    const [, anonymous] = /^RssAnon:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))!;
    census[`memory of ${name}`] = Math.round(Number(anonymous) / 1_024);
    census[`descriptors of ${name}`] = lines(await asRoot('ls', `/proc/${pid}/fd`)).length;
  }
  for (const key of await etcdKeys(stack)) {
    const name = `stored ${key.startsWith(`${HOSTING_PREFIX}/`) ? 'in the hosting cluster' : 'in tenants'}${key.includes('/events/') ? ', Events' : ''}`;
    census[name] = (census[name] ?? 0) + 1;
  }
  return census;
}
