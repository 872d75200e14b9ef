import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { writeAtomically } from '@ebbtide/files';
import { GUEST, incomingFolderOf, type NodeSetup } from '@ebbtide/node-bundle';
import { Daemon, Supervisor, type DaemonSpec } from '@ebbtide/processes';
import type { Hardware } from '@ebbtide/sdk';
import { log } from './log';
import { hasContent } from './state-files';
import { underGuestLimit } from './writeback-cgroup';

/** A file that is already correct is not rewritten, so that a power cut can't lose it. */
export function writeFiles(files: Record<string, string>): void {
  for (const [path, content] of Object.entries(files))
    if (!hasContent(path, content)) writeAtomically(path, content);
}

function daemonOf({ program }: DaemonSpec): Daemon {
  return new Daemon(`${GUEST.run}/${basename(program)}.pid`);
}

export function supervise(spec: DaemonSpec): Supervisor {
  return new Supervisor(daemonOf(spec), underGuestLimit(spec), () =>
    log(`${basename(spec.program)} ended and is started again. See ${spec.log}.`),
  );
}

/** Resolves when the bundle's late parts, which the boot script may still be fetching, are ready to run. */
export async function untilBundleIsComplete({ bundle }: NodeSetup): Promise<void> {
  const isComplete = (): boolean => !existsSync(incomingFolderOf(bundle));
  if (isComplete()) return;
  await pollUntil(isComplete, { timeoutMs: Infinity, intervalMs: 50 });
  log('The rest of the node bundle has arrived.');
}

/** Resolves when containerd listens. */
export async function startContainerd(setup: NodeSetup): Promise<void> {
  const socket = GUEST.containerdSocket;
  if (daemonOf(setup.containerd()).pid() === undefined) rmSync(socket, { force: true });
  mkdirSync(dirname(socket), { recursive: true });
  mkdirSync(GUEST.cni, { recursive: true });
  writeFiles(setup.containerdFiles());
  supervise(setup.containerd());
  await pollUntil(() => existsSync(socket), { timeoutMs: Infinity, intervalMs: 5 });
}

/** Reads the CPU and memory from the same files as the kubelet. */
export function readHardware(): Hardware {
  const cpus = readFileSync('/proc/cpuinfo', 'utf8').match(/^processor\s*:/gm)?.length ?? 1;
  const kibibytes = /^MemTotal:\s*(\d+)/m.exec(readFileSync('/proc/meminfo', 'utf8'))?.[1];
  return { cpu: cpus * 1_000, memory: Number(kibibytes) * 1_024 };
}
