import { closeSync, existsSync, openSync, readFileSync } from 'node:fs';
import { run } from '@ebbtide/processes';
import { messageOf } from '@ebbtide/sdk';

/** The minor numbers of these misc devices. Opening one makes the kernel load its module. */
const DEVICES = { fuse: 229, 'loop-control': 237 };

/** Why this guest's kernel can't mount durable volumes, if it can't. */
export async function whyCannotMount(
  busybox: string,
  dev = '/dev',
  filesystems = '/proc/filesystems',
): Promise<string | undefined> {
  for (const [name, minor] of Object.entries(DEVICES)) {
    const path = `${dev}/${name}`;
    try {
      if (!existsSync(path)) await run(busybox, ['mknod', '-m', '600', path, 'c', '10', String(minor)]);
      closeSync(openSync(path, 'r+'));
    } catch (error) {
      return `${path} can't be opened: ${messageOf(error)}`;
    }
  }
  const hasExt4 = (): boolean => /\text4$/m.test(readFileSync(filesystems, 'utf8'));
  if (!hasExt4()) await run(busybox, ['modprobe', 'ext4']).catch(() => undefined);
  return hasExt4() ? undefined : 'it has no ext4';
}
