import { spawn, type ChildProcess } from 'node:child_process';
import { connect, isIP, type Server, type Socket } from 'node:net';
import { join, normalize } from 'node:path';
import { createInterface } from 'node:readline';
import type { Stream } from 'node:stream';
import { writeAtomically } from '@ebbtide/files';
import { WORKLOAD_DATA, WORKLOAD_FILES } from '@ebbtide/hosting';
import { expendable, run } from '@ebbtide/processes';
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
  dialled(target: number): void;
  /** Called for each line of the program's standard error. */
  line(text: string): void;
  ended(how: string): void;
}

/** A program in its own namespaces, with none of the host's files, variables or network. It exits when we do. */
export class Sandbox {
  /** Resolves when the sandbox's last process has closed standard error, which each does only by exiting. */
  readonly exited: Promise<void>;
  private readonly child: ChildProcess;
  private readonly servers: Server[] = [];
  private stopped = false;

  constructor(spec: SandboxSpec, events: SandboxEvents) {
    const names = spec.allowedAddresses
      .filter(({ host }) => !isIP(host))
      .map(({ host }) => `${NAMED_HOST} ${host}\n`);
    writeAtomically(join(spec.folder, 'hosts'), names.join(''));
    // Spare a volume server from the OOM killer: killing it would stall a tenant's writes, and free little memory.
    const [program, ...args] = spec.data ? commandOf(spec) : expendable(commandOf(spec), spec);
    // Node hands a child the descriptor of a server's handle, though its types name only streams.
    const listener = (spec.listener as { _handle?: Stream } | undefined)?._handle;
    this.child = spawn(program, args, {
      env: { PATH: SYSTEM_PATH },
      stdio: ['ignore', 'ignore', 'pipe', spec.allowedAddresses.length > 0 ? 'ipc' : (listener ?? 'ignore')],
    });
    this.exited = new Promise((resolve) => this.child.once('close', () => resolve()));
    if (this.child.stderr) createInterface(this.child.stderr).on('line', (text) => events.line(text));
    this.child.on('error', (error) => events.line(error.message));
    this.child.on('message', (index: number, handle) => {
      const [server, target] = [handle as Server, spec.allowedAddresses[index]];
      if (!target || this.stopped) return void server.close();
      this.servers.push(server);
      const open = new Set<Socket>();
      server.on('connection', (socket: Socket) => {
        // ESO leaves a connection idle after each sync, so refusing new ones at the limit would stop its syncing.
        if (open.add(socket).size > MAX_CONNECTIONS) closeOldest(open);
        socket.once('close', () => open.delete(socket));
        splice(socket.setNoDelay(), connect({ ...target, noDelay: true }));
        events.dialled(index);
      });
      this.child.send('taken');
    });
    this.child.on('close', (code, signal) => {
      for (const server of this.servers) server.close();
      if (!this.stopped)
        events.ended(signal ? `was killed by ${signal}` : `ended with status ${code ?? 'unknown'}`);
    });
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  stop(): void {
    this.stopped = true;
    this.child.kill('SIGKILL');
  }
}

function closeOldest(open: Set<Socket>): void {
  for (const oldest of open.values().take(1)) open.delete(oldest.destroy());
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
    ['--die-with-parent', '--new-session', '--hostname', name],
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
