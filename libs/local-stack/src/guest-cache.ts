import * as fs from 'node:fs';
import { join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { ensureBundles, writeBusyboxImage } from '@ebbtide/node-bundle';
import { run } from '@ebbtide/processes';
import { CONTROL_PLANE_PROGRAMS, MAIN_VERSION, NODE_BUNDLE_FILE } from '@ebbtide/settings';
import { cacheDir, say, type MinorPrograms, type StackPrograms } from '@ebbtide/toolchain';
import { builtProgram, type StackFolder } from './folder';

/** The paths of the node bundles and the other Kubernetes versions, for the services' settings. */
export interface NodeFiles {
  nodeBundle: string;
  versionsDir?: string;
}

/**
 * Builds the node bundles if need be, and fills the cache that the bidders offer their guests. The stack
 * gets its own links to the bundles' files, so it runs on if the shared cache is cleared.
 */
export async function prepareGuestCache(
  folder: StackFolder,
  programs: StackPrograms,
  older: Record<string, MinorPrograms>,
): Promise<NodeFiles> {
  const sources = { ...programs, node: process.execPath, agent: builtProgram('node-agent') };
  const bundles = await ensureBundles(
    join(cacheDir(), 'bundles'),
    sources,
    { ...older, [MAIN_VERSION]: programs },
    () => say('Building the node bundles'),
  );
  const [nodeBundle, versionsDir] = [folder.run('bundle.tgz'), folder.run('versions')];
  fs.mkdirSync(folder.run('guest-cache/sha256'), { recursive: true });
  for (const [minor, paths] of Object.entries(older)) {
    fs.mkdirSync(join(versionsDir, minor), { recursive: true });
    for (const name of CONTROL_PLANE_PROGRAMS) fs.symlinkSync(paths[name], join(versionsDir, minor, name));
  }
  const image = { name: 'ebbtide.local/busybox:1', command: ['/bin/sh'] };
  await allOf([
    writeBusyboxImage(folder.run('guest-cache/images/busybox.tar'), programs.busybox, image),
    ...bundles.flatMap(({ version, archive, unpacked, sha256 }) => [
      linkOrCopy(
        archive,
        version === MAIN_VERSION ? nodeBundle : join(versionsDir, version, NODE_BUNDLE_FILE),
      ),
      linkOrCopy(unpacked, folder.run('guest-cache/sha256', sha256)),
    ]),
  ]);
  return { nodeBundle, versionsDir: bundles.length > 1 ? versionsDir : undefined };
}

async function linkOrCopy(from: string, to: string): Promise<void> {
  await run('cp', ['-aT', '--link', from, to]).catch(() =>
    run('cp', ['-aT', '--remove-destination', from, to]),
  );
}
