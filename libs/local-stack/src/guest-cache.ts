import * as fs from 'node:fs';
import { join } from 'node:path';
import { run } from '@ebbtide/host';
import { ensureBundle, writeBusyboxImage, type Bundle } from '@ebbtide/node-bundle';
import { cacheDir, say, type StackPrograms } from '@ebbtide/toolchain';
import { builtProgram, type StackFolder } from './folder';

/**
 * Builds the node bundle if need be, and fills the cache that the bidders offer their guests. The stack
 * gets its own links to the bundle's files, so it runs on if the shared cache is cleared.
 */
export async function prepareGuestCache(folder: StackFolder, programs: StackPrograms): Promise<Bundle> {
  const sources = { ...programs, node: process.execPath, agent: builtProgram('node-agent') };
  const shared = await ensureBundle(join(cacheDir(), 'bundles'), sources, () =>
    say('Building the node bundle'),
  );
  const own = {
    ...shared,
    archive: folder.run('bundle.tgz'),
    unpacked: folder.run('guest-cache/sha256', shared.sha256),
  };
  fs.mkdirSync(folder.run('guest-cache/sha256'), { recursive: true });
  await linkOrCopy(shared.archive, own.archive);
  await linkOrCopy(shared.unpacked, own.unpacked);
  const image = { name: 'ebbtide.local/busybox:1', command: ['/bin/sh'] };
  await writeBusyboxImage(folder.run('guest-cache/images/busybox.tar'), programs.busybox, image);
  return own;
}

async function linkOrCopy(from: string, to: string): Promise<void> {
  await run('cp', ['-aT', '--link', from, to]).catch(() =>
    run('cp', ['-aT', '--remove-destination', from, to]),
  );
}
