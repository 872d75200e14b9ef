// A stack's backup has its files first, in the section `file` and split into entries of limited size, and then its
// volumes.
import * as fs from 'node:fs';
import { join, relative } from 'node:path';
import { contentOf, pack, type Entry } from '@ebbtide/backup';
import { run } from '@ebbtide/processes';
import { runAsRoot, withLock } from '@ebbtide/toolchain';
import { requireSession } from './credentials';
import { etcdctl, etcdRootFlags } from './etcdctl';
import { builtProgram, type StackFolder } from './folder';
import { readRecord } from './record';
import { StackVault, VAULT_KEYS, VAULT_SNAPSHOT } from './vault';
import { volumeEntriesOf } from './volume-backup';

export const SNAPSHOT = 'etcd.snapshot';
const PIECE_BYTES = 1 << 20;

/** Streams the unencrypted backup of a running stack. */
export async function* archiveOf(folder: StackFolder, signal: AbortSignal): AsyncGenerator<Uint8Array> {
  requireSession(folder);
  // If this process is killed, `down` removes the temporary folder.
  const scratch = fs.mkdtempSync(folder.run('backup-'));
  const copy = join(scratch, 'copy');
  try {
    await withLock(`stack ${folder.path}`, () => copyState(folder, scratch, copy, signal), signal);
    const entries = async function* (): AsyncGenerator<Entry> {
      yield* entriesOf(copy, signal);
      yield* volumeEntriesOf(folder, signal);
    };
    yield* pack('installation', entries());
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

/** etcd is copied first, so that every contract, record and DID that it refers to is in the data copied later. */
async function copyState(
  folder: StackFolder,
  scratch: string,
  copy: string,
  signal: AbortSignal,
): Promise<void> {
  const flags = await etcdRootFlags(readRecord(folder), scratch);
  fs.mkdirSync(join(copy, 'data'), { recursive: true });
  await etcdctl(['snapshot', 'save', join(copy, SNAPSHOT), ...flags], signal);

  if (folder.processNames('user').includes('vault')) {
    await new StackVault(folder).saveSnapshot(join(copy, 'data', VAULT_SNAPSHOT), signal);
    fs.copyFileSync(folder.data(VAULT_KEYS), join(copy, 'data', VAULT_KEYS));
  }

  const copying = (name: string): string[] => [
    '--disable-warning=ExperimentalWarning',
    builtProgram('local-stack', 'copy-data'),
    folder.data(name),
    join(copy, 'data', name),
  ];
  if (fs.existsSync(folder.data('bidders')))
    await runAsRoot("copy the bidders' keys and contracts", [process.execPath, ...copying('bidders')]);
  if (fs.existsSync(folder.data('plc.json'))) {
    await run(process.execPath, copying('pds'), { signal });
    fs.copyFileSync(folder.data('plc.json'), join(copy, 'data/plc.json'));
  }
  fs.copyFileSync(folder.record, join(copy, 'stack.json'));
}

async function* entriesOf(root: string, signal: AbortSignal): AsyncGenerator<Entry> {
  for (const found of fs.readdirSync(root, { recursive: true, withFileTypes: true })) {
    if (!found.isFile()) continue;
    const path = join(found.parentPath, found.name);
    const entry = { section: 'file', name: Buffer.from(relative(root, path)) };
    await using file = await fs.promises.open(path);
    // So that an empty file has an entry too.
    yield { ...entry, value: Buffer.alloc(0) };
    for await (const value of contentOf(file, PIECE_BYTES)) {
      signal.throwIfAborted();
      yield { ...entry, value };
    }
  }
}
