import * as fs from 'node:fs';
import { join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { ensureBundles, writeBusyboxImage } from '@ebbtide/node-bundle';
import { run } from '@ebbtide/processes';
import { CONTROL_PLANE_PROGRAMS, NODE_BUNDLE_FILE } from '@ebbtide/settings';
import { cacheDir, say } from '@ebbtide/toolchain';
import { builtProgram, type StackFolder } from './folder';
import type { StackKubernetes } from './kubernetes';

/** For the services' settings. */
export interface NodeFiles {
  /** It has a folder for each Kubernetes minor version, with its control plane's programs and its node bundle. */
  versionsDir: string;
}

/**
 * Builds the node bundles if need be, and fills the cache that the bidders offer their guests. The stack
 * gets its own links to the bundles' files, so it runs on if the shared cache is cleared.
 */
export async function prepareGuestCache(
  folder: StackFolder,
  { newest, programs, older }: StackKubernetes,
): Promise<NodeFiles> {
  const sources = { ...programs, node: process.execPath, agent: builtProgram('node-agent') };
  const minors = { ...older, [newest]: programs };
  const bundles = await ensureBundles(join(cacheDir(), 'bundles'), sources, minors, () =>
    say('Building the node bundles'),
  );
  const versionsDir = folder.run('versions');
  fs.mkdirSync(folder.run('guest-cache/sha256'), { recursive: true });
  for (const [minor, paths] of Object.entries(minors)) {
    fs.mkdirSync(join(versionsDir, minor), { recursive: true });
    for (const name of CONTROL_PLANE_PROGRAMS) fs.symlinkSync(paths[name], join(versionsDir, minor, name));
  }
  const image = { name: 'ebbtide.local/busybox:1', command: ['/bin/sh'] };
  await allOf([
    writeBusyboxImage(folder.run('guest-cache/images/busybox.tar'), programs.busybox, image),
    ...bundles.flatMap(({ version, archive, unpacked, sha256 }) => [
      linkOrCopy(archive, join(versionsDir, version, NODE_BUNDLE_FILE)),
      linkOrCopy(unpacked, folder.run('guest-cache/sha256', sha256)),
    ]),
  ]);
  return { versionsDir };
}

async function linkOrCopy(from: string, to: string): Promise<void> {
  await run('cp', ['-aT', '--link', from, to]).catch(() =>
    run('cp', ['-aT', '--remove-destination', from, to]),
  );
}
