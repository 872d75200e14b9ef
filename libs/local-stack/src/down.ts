import * as fs from 'node:fs';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { Daemon } from '@ebbtide/processes';
import { listFolder } from '@ebbtide/files';
import { pollUntil } from '@ebbtide/concurrency';
import { findGuests } from '@ebbtide/qemu';
import { linkExists } from '@ebbtide/sandbox';
import { Bus, isHeld, messageOf, NodeClaims, SERVICES, UNMOUNT_LIMIT_MS, type NodeClaim } from '@ebbtide/sdk';
import { runAsRoot, say, withLock } from '@ebbtide/toolchain';
import { hasCgroupsOfRoot, removeCgroups } from './cgroups';
import { readSession } from './credentials';
import { helperCommand, type StackFolder } from './folder';
import { StackNetwork } from './network';

import { readRecord } from './record';

const RELEASE_LIMIT_MS = 20_000;
const GRACE_MS = 10_000;

/** Stops the stack and keeps its data. Safe to repeat, and safe on a stack that crashed. False if there is no stack. */
export function down(folder: StackFolder): Promise<boolean> {
  return withLock(`stack ${folder.path}`, async () => {
    if (!fs.existsSync(folder.record)) return false;
    const wasUp = readSession(folder) !== undefined;
    await folder.supervisor('user').stop(GRACE_MS);
    if (wasUp) {
      await releaseNodes(folder).catch((error: unknown) =>
        say(`The nodes could not be released, so their guests are stopped directly: ${messageOf(error)}`),
      );
    }
    await stopEverything(folder);
    return true;
  });
}

/** Ends every process, guest, interface and cgroup that the stack's files name. */
export async function stopEverything(folder: StackFolder): Promise<void> {
  await folder.supervisor('user').stop(GRACE_MS);
  await Promise.all(SERVICES.map((name) => folder.daemon(name).stop(GRACE_MS)));
  const planes = folder.data('gateway/control-planes');
  const pidFiles = listFolder(planes).flatMap((id) =>
    listFolder(`${planes}/${id}`).map((file) => `${planes}/${id}/${file}`),
  );
  // API servers are killed at once. They store nothing, and a graceful stop would wait a minute for their watches.
  const apiServers = [
    ...pidFiles.filter((file) => file.endsWith('.pid')).map((file) => new Daemon(file)),
    folder.daemon('kube-apiserver'),
  ];
  await Promise.all(apiServers.map((daemon) => daemon.stop(0)));
  await Promise.all(folder.processNames('user').map((name) => folder.daemon(name).stop(GRACE_MS)));
  if (hasRootParts(folder) || hasCgroupsOfRoot(folder)) {
    await runAsRoot(
      'end the bidders and their guests, and remove the bridge and the cgroups',
      helperCommand('root', 'down', folder.path),
    );
  }
  await removeCgroups(folder);
  fs.rmSync(folder.run(), { recursive: true, force: true });
}

function hasRootParts(folder: StackFolder): boolean {
  const daemons = [
    folder.supervisor('root'),
    ...folder.processNames('root').map((name) => folder.daemon(name)),
  ];
  const hasGuests = folder.guestFolders().some((guests) => findGuests(guests).length > 0);
  return hasGuests || linkExists(folder.bridge) || daemons.some((daemon) => daemon.pid() !== undefined);
}

/** Releases the nodes through node-market, so that the next `up` finds ended contracts instead of lost guests. */
async function releaseNodes(folder: StackFolder): Promise<void> {
  await folder.daemon('scaler').stop(GRACE_MS);
  const { block, secrets } = readRecord(folder);
  const api = new KubeClient(loadKubeconfig(folder.run('host.kubeconfig')));
  const bus = await Bus.connect({
    url: `nats://${new StackNetwork(block).address('nats')}`,
    token: secrets.nats,
  });
  const unfinished = async (): Promise<NodeClaim[]> =>
    (await api.list(NodeClaims)).items.filter(({ status }) => status.teardown !== 'Done');
  try {
    const held = (await unfinished()).filter(isHeld);
    if (held.length > 0) say(`Releasing ${held.length} ${held.length === 1 ? 'node' : 'nodes'}`);
    const reason = 'The local stack was taken down.';
    await Promise.all(
      held.map(({ metadata }) =>
        bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, reason, force: true }),
      ),
    );
    let [released, waitingSince] = [false, Date.now()];
    const isOver = async (): Promise<boolean> => {
      const nodeClaims = await unfinished();
      released = nodeClaims.length === 0;
      // The timeout does not run while a node is stopping its pods and unmounting their volumes.
      if (nodeClaims.some((each) => isHeld(each) && each.status.drain?.unmountingSince))
        waitingSince = Date.now();
      return released || Date.now() - waitingSince > RELEASE_LIMIT_MS;
    };
    await pollUntil(isOver, { timeoutMs: UNMOUNT_LIMIT_MS + RELEASE_LIMIT_MS, intervalMs: 100 });
    if (!released) throw new Error(`their release was not confirmed within ${RELEASE_LIMIT_MS / 1_000}s.`);
  } finally {
    api.close();
    await bus.close();
  }
}
