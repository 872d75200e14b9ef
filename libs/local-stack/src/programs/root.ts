// The part of every `up` and `down` that runs as root.
import { existsSync, statSync } from 'node:fs';
import { interruption, run } from '@ebbtide/processes';
import { findGuests } from '@ebbtide/qemu';
import { createBridge, deleteLink } from '@ebbtide/sandbox';
import { SYSTEM_FOLDERS } from '@ebbtide/toolchain';
import { createCgroups, removeCgroups } from '../cgroups';
import { StackFolder } from '../folder';
import { StackNetwork } from '../network';
import { readRecord } from '../record';
import { startSupervisor } from '../supervision';

const GRACE_MS = 10_000;

async function up(folder: StackFolder): Promise<void> {
  await createBridge(folder.bridge, new StackNetwork(readRecord(folder).block).bridgeAddress);
  createCgroups(folder);
  startSupervisor(folder, 'root');
}

async function down(folder: StackFolder): Promise<void> {
  await folder.supervisor('root').stop(GRACE_MS);
  await Promise.all(folder.processNames('root').map((name) => folder.daemon(name).stop(GRACE_MS)));
  await Promise.all(
    folder.guestFolders().flatMap((guests) => findGuests(guests).map((guest) => guest.end())),
  );
  await deleteLink(folder.bridge);
  await removeCgroups(folder);
  // So that the stack's owner can move or delete its folder.
  const { uid, gid } = statSync(folder.record);
  if (existsSync(folder.data('bidders')))
    await run('chown', ['-hR', `${uid}:${gid}`, folder.data('bidders')]);
}

process.env['PATH'] = SYSTEM_FOLDERS.join(':');
process.umask(0o022);
// Interrupts are ignored, because this program is short and must not be left half done.
interruption();
const [verb, path] = process.argv.slice(2);
await (verb === 'up' ? up : down)(new StackFolder(path)).catch((error: Error) => {
  process.stderr.write(`${error.message}\n`);
  process.exit(1);
});
