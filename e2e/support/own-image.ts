import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { writeBusyboxImage } from '@ebbtide/node-bundle';
import { ensureStackPrograms } from '@ebbtide/toolchain';

/** Writes an archive of busybox under a name that no node has, and returns its path. */
export async function ownImageFile(dir: string, name: string) {
  const file = join(dir, `image-${randomBytes(4).toString('hex')}.tar`);
  await writeBusyboxImage(file, (await ensureStackPrograms()).busybox, { name, command: ['/bin/sh'] });
  return file;
}
