import { chmod, mkdir, readdir, rm } from 'node:fs/promises';
import type { Clock } from '@ebbtide/clock';
import { Controller, watch } from '@ebbtide/controller-kit';
import { SCRATCH } from '@ebbtide/sdk';
import { failureLog } from '../log';
import type { OwnNode } from '../own-node';

const VOLUME_NAME = /^pvc-[-0-9a-f]{36}$/;

/** Keeps a folder for each scratch volume that the Node's annotation lists, and for no other. */
export function reconcileScratchFolders(node: OwnNode, clock: Clock): void {
  const reconcile = (): Promise<undefined> =>
    matchFolders(SCRATCH.folder, node.annotation(SCRATCH.annotation));
  const log = failureLog('The folders of scratch volumes could not be updated');
  new Controller({ name: 'volumes', for: watch(node, () => ''), reconcile }, log, clock).start();
}

/** A missing annotation does not mean an empty list: a recreated Node has not been annotated yet. */
export async function matchFolders(root: string, list: string | undefined): Promise<undefined> {
  if (list === undefined) return;
  const wanted = list.split(',').filter((name) => VOLUME_NAME.test(name));
  await mkdir(root, { recursive: true, mode: 0o700 });
  const present = await readdir(root);
  for (const name of wanted.filter((each) => !present.includes(each))) {
    await mkdir(`${root}/${name}`);
    // A pod of any user may write here. Other users on the node can't enter the parent folder.
    await chmod(`${root}/${name}`, 0o777);
  }
  for (const name of present.filter((each) => !wanted.includes(each)))
    await rm(`${root}/${name}`, { recursive: true, force: true });
}
