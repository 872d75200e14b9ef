import { spawn } from 'node:child_process';
import { addAbortListener } from 'node:events';
import { connect, isIP, type Server, type Socket } from 'node:net';
import { join, normalize } from 'node:path';
import { createInterface } from 'node:readline';
import type { Stream } from 'node:stream';
import { writeAtomically } from '@ebbtide/files';
import { WORKLOAD_DATA, WORKLOAD_FILES } from '@ebbtide/hosting';
import { exitOf, expendable, groupKillerOf, run } from '@ebbtide/processes';
import type { HostPort } from '@ebbtide/sockets';
import { splice } from '@ebbtide/tunnel';
import type { Launch } from './launcher';

const SYSTEM_PATH = '/usr/sbin:/usr/bin:/sbin:/bin';
/** The address to which every allowed host name resolves inside the sandbox. */
const NAMED_HOST = '127.0.0.2';
const MAX_CONNECTIONS = 64;
const NOBODY = '65534';

export interface SandboxSpec {
  /** The sandbox's host name, and the name under which its program runs. */
  name: string;
  /** The path of the built `launcher.ts`. It is run only if there are allowed addresses. */
  launcher: string;
  bubblewrap: string;
  program: string;
  /** Host files to mount read-only, by their paths inside: the result of `librariesOf`, and other programs. */
  mounts: Record<string, string>;
  args: string[];
  env: Record<string, string>;
  /** A folder to mount read-only. */
  folder: string;
  /** A folder to mount writable. The sandbox then also gets its own `/tmp`. */
  data?: string;
  /** The program inherits this as descriptor 3. A sandbox has a listener or allowed addresses, never both. */
  listener?: Server;
  /** The only addresses that the program can connect to. */
  allowedAddresses: HostPort[];
  /** The most memory that a sandbox with no `data` may map. Node maps half a GiB for the launcher. */
  dataLimitBytes?: number;
}

export interface SandboxEvents {
  /** If this throws, the sandbox is killed. */
  started(pid: number): void;
  /** The program has connected to the allowed address with this index. */
  dialled(target: number): void;
  /** Called for each line of the program's standard error. */
  line(text: string): void;
}

/**
 * Runs a program in its own namespaces, with none of the host's files, variables or network, and resolves to how it
 * exited. It is killed when the signal is aborted, or when this process exits. The promise settles only when the
 * sandbox's last process has closed standard error, which each does only by exiting.
 */
export async function runSandbox(
  spec: SandboxSpec,
  events: SandboxEvents,
  signal: AbortSignal,
): Promise<string> {
  const names = spec.allowedAddresses.filter(({ host }) => !isIP(host));
  writeAtomically(join(spec.folder, 'hosts'), names.map(({ host }) => `${NAMED_HOST} ${host}\n`).join(''));
  // Spare a volume server from the OOM killer: killing it would stall a tenant's writes, and free little memory.
  const [program, ...args] = spec.data ? commandOf(spec) : expendable(commandOf(spec), spec);
  // Node hands a child the descriptor of a server's handle, though its types name only streams.
  const listener = (spec.listener as { _handle?: Stream } | undefined)?._handle;
  const child = spawn(program, args, {
    env: { PATH: SYSTEM_PATH },
    // A session of its own has no terminal to type into, and its process group includes the sandbox's init.
    detached: true,
    stdio: ['ignore', 'ignore', 'pipe', spec.allowedAddresses.length > 0 ? 'ipc' : (listener ?? 'ignore')],
  });
  const exit = exitOf(child);
  await using cleanup = new AsyncDisposableStack();
  // bubblewrap's init dies with its parent only once it has set the sandbox up. Until then, it must be killed itself.
  const kill = groupKillerOf(child);
  cleanup.defer(async () => void (kill(), await exit));
  cleanup.use(addAbortListener(signal, kill));
  if (child.stderr) createInterface(child.stderr).on('line', (text) => events.line(text));
  child.on('error', (error) => events.line(error.message));
  child.on('message', (index: number, handle) => {
    const [server, target] = [handle as Server, spec.allowedAddresses[index]];
    if (!target || signal.aborted || cleanup.disposed) return void server.close();
    cleanup.defer(() => void server.close());
    forward(server, target);
    server.on('connection', () => events.dialled(index));
    child.send('taken');
  });
  if (child.pid) events.started(child.pid);
  return await exit;
}

function forward(server: Server, target: HostPort): void {
  const open = new Set<Socket>();
  server.on('connection', (socket) => {
    // ESO leaves a connection idle after each sync, so refusing new ones at the limit would stop its syncing.
    const [oldest] = open.add(socket);
    if (oldest && open.size > MAX_CONNECTIONS) open.delete(oldest.destroy());
    socket.once('close', () => open.delete(socket));
    splice(socket.setNoDelay(), connect({ ...target, noDelay: true }));
  });
}

function commandOf(spec: SandboxSpec): Launch['command'] {
  const confined: Launch['command'] = [spec.bubblewrap, ...confinement(spec), `/${spec.name}`, ...spec.args];
  if (spec.allowedAddresses.length === 0) return confined;
  const launch: Launch = {
    allowedAddresses: spec.allowedAddresses.map(({ host, port }) => ({
      host: isIP(host) ? host : NAMED_HOST,
      port,
    })),
    command: confined,
  };
  const launcher = [process.execPath, '--no-warnings', spec.launcher];
  return ['unshare', '--map-root-user', '--net', ...launcher, JSON.stringify(launch)];
}

function confinement({ name, program, mounts, folder, data, allowedAddresses, env }: SandboxSpec): string[] {
  return [
    ['--unshare-all', '--unshare-user', '--uid', NOBODY, '--gid', NOBODY, '--cap-drop', 'ALL'],
    // If there are allowed addresses, the launcher has already made the network namespace.
    allowedAddresses.length > 0 ? ['--share-net'] : [],
    ['--die-with-parent', '--hostname', name],
    ['--ro-bind', program, `/${name}`],
    ['--ro-bind', folder, WORKLOAD_FILES],
    ['--ro-bind', join(folder, 'hosts'), '/etc/hosts'],
    data ? ['--bind', data, WORKLOAD_DATA, '--tmpfs', '/tmp', '--dev', '/dev'] : [],
    ...Object.entries(mounts).map(([inside, outside]) => ['--ro-bind', outside, inside]),
    ['--remount-ro', '/'],
    ...Object.entries(env).map(([variable, value]) => ['--setenv', variable, value]),
  ].flat();
}

/** The shared libraries that programs load, as `mounts`. A static program has none. */
export async function librariesOf(...programs: string[]): Promise<Record<string, string>> {
  const listed = await run('ldd', programs).catch(() => '');
  return Object.fromEntries((listed.match(/\/\S+(?= \(0x)/g) ?? []).map((path) => [normalize(path), path]));
}
