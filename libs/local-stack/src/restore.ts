import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { damaged, unknownSection, unpack, type Bytes } from '@ebbtide/backup';
import { readState } from '@ebbtide/files';
import { say, withLock } from '@ebbtide/toolchain';
import { SNAPSHOT } from './backup';
import { etcdctl } from './etcdctl';
import { StackFolder } from './folder';
import { reserveBlock, StackNetwork } from './network';
import type { StackRecord } from './record';
import { ImageWriter } from './volume-backup';

/** No path segment may start with a dot, so a path can't escape the folder. */
const RESTORED_PATH =
  /^(stack\.json|etcd\.snapshot|data\/(plc\.json|vault-keys\.json|vault\.snapshot)|data\/(pds|bidders)(\/\w[\w.:%-]*)+)$/;

/** Restores a backup as a stopped stack. If that fails, the folder is left unchanged. */
export function restoreStack(folder: StackFolder, archive: Bytes): Promise<void> {
  return withLock(`stack ${folder.path}`, async () => {
    const taken = ['stack.json', ...StackFolder.SUBFOLDERS].find((name) =>
      fs.existsSync(join(folder.path, name)),
    );
    if (taken) throw new Error(`--dir must be a folder with no stack: ${folder.path} has a ${taken}.`);
    const draft = join(folder.path, '.restoring');
    fs.rmSync(draft, { recursive: true, force: true });
    const firstMade = fs.mkdirSync(draft, { recursive: true, mode: 0o700 }) ?? draft;
    const block = await prepare(draft, archive).catch((error: unknown) => {
      fs.rmSync(firstMade, { recursive: true, force: true });
      throw error;
    });
    // The folder counts as a stack once it has the record, so that is moved last.
    fs.renameSync(join(draft, 'data'), folder.data());
    fs.renameSync(join(draft, 'stack.json'), folder.record);
    fs.rmSync(draft, { recursive: true });
    const other = await reserveBlock(folder, block);
    if (other)
      say(`The stack in ${dirname(other)} has the same ports. Only one of the two can be up at a time`);
  });
}

/** Returns the stack's block of ports, which must not change, because kubeconfigs and DID documents contain its ports. */
async function prepare(draft: string, archive: Bytes): Promise<number> {
  await using images = new ImageWriter(join(draft, 'data/gateway'));
  for await (const { section, name, value } of unpack('installation', archive)) {
    if (await images.take({ section, name, value })) continue;
    if (section !== 'file') throw unknownSection();
    if (!RESTORED_PATH.test(name.toString())) throw damaged('it has a file that does not belong to a stack');
    const path = join(draft, name.toString());
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    fs.appendFileSync(path, value, { mode: 0o600 });
  }
  const record = readState<StackRecord>(join(draft, 'stack.json'));
  if (!record) throw damaged("it lacks the stack's record");
  const peer = `https://${new StackNetwork(record.block).address('etcd-peer')}`;
  await etcdctl([
    'snapshot',
    'restore',
    join(draft, SNAPSHOT),
    `--data-dir=${join(draft, 'data/etcd')}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
  ]);
  return record.block;
}
