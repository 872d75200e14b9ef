import { readFileSync } from 'node:fs';
import { rentalUid } from '@ebbtide/sdk';
import type { TestCluster } from '../support/cluster';
import { asRoot } from '../support/shell';
import { podOf } from './two-tiers';

/** Runs a script as root on a guest, with the programs of a node bundle. */
export async function inGuest({ pid }: { pid: number }, script: string) {
  const init = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim();
  const path = 'set -- /var/cache/provider/sha256/*/bin; PATH=$1:/usr/sbin:/usr/bin';
  // A stale pid could lead to the host.
  const inSandbox = "[ -d /.sandbox ] || { echo 'This is no guest.' >&2; exit 1; }";
  return asRoot('nsenter', '--target', init, '--all', '/bin/sh', '-ec', `${inSandbox}\n${path}\n${script}`);
}

/** A tier's pod, and what it runs on. */
export async function tierOf(cluster: TestCluster, app: string) {
  const { metadata, spec, status } = await podOf(cluster, app);
  const claim = (await cluster.claims()).find((each) => each.metadata.name === spec.nodeName)!;
  const guest = (await cluster.guests()).find(({ role }) => role.includes(rentalUid(claim)));
  const exec = (script: string) => cluster.kubectl('exec', metadata.name, '--', 'sh', '-ec', script);
  return { pod: metadata.name as string, address: status.podIP as string, claim, guest, exec };
}
