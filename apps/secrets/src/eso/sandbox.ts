import { spawn, type ChildProcess } from 'node:child_process';
import { connect, isIP, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { run, writeAtomically, type HostPort } from '@ebbtide/host';
import { splice } from '@ebbtide/tunnel';
import type { Launch } from './launcher';

/** Where the program finds its folder. */
export const FILES = '/files';
const PROGRAM = '/external-secrets';
const SYSTEM_PATH = '/usr/sbin:/usr/bin:/sbin:/bin';
/** What a host name leads to inside. */
const NAMED_HOST = '127.0.0.2';
const MAX_CONNECTIONS = 64;
const NOBODY = '65534';

export interface SandboxSpec {
  /** The built `launcher.ts`. */
  launcher: string;
  bubblewrap: string;
  program: string;
  /** From `librariesOf`. */
  libraries: string[];
  args: string[];
  env: Record<string, string>;
  /** The one folder that it sees, read-only. */
  folder: string;
  /** The only addresses that it reaches. */
  doors: HostPort[];
}

export interface SandboxEvents {
  dialled(door: number): void;
  /** Of its standard error. */
  line(text: string): void;
  ended(how: string): void;
}

/** A program in namespaces of its own, with none of the host's files, variables or network. It ends when we do. */
export class Sandbox {
  private readonly child: ChildProcess;
  private readonly servers: Server[] = [];
  private stopped = false;

  constructor(spec: SandboxSpec, events: SandboxEvents) {
    const names = spec.doors.filter(({ host }) => !isIP(host)).map(({ host }) => `${NAMED_HOST} ${host}\n`);
    writeAtomically(join(spec.folder, 'hosts'), names.join(''));
    const launch: Launch = {
      doors: spec.doors.map(({ host, port }) => ({ host: isIP(host) ? host : NAMED_HOST, port })),
      command: [spec.bubblewrap, ...confinement(spec), PROGRAM, ...spec.args],
    };
    const launcher = [process.execPath, '--no-warnings', spec.launcher];
    this.child = spawn('unshare', ['--map-root-user', '--net', ...launcher, JSON.stringify(launch)], {
      env: { PATH: SYSTEM_PATH },
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    if (this.child.stderr) createInterface(this.child.stderr).on('line', (text) => events.line(text));
    this.child.on('error', (error) => events.line(error.message));
    this.child.on('message', (index: number, handle) => {
      const [server, door] = [handle as Server, spec.doors[index]];
      if (!door || this.stopped) return void server.close();
      this.servers.push(server);
      const open = new Set<Socket>();
      server.on('connection', (socket: Socket) => {
        // ESO leaves a connection idle after each sync, so a refusal at the limit would stop the syncing.
        if (open.add(socket).size > MAX_CONNECTIONS) closeOldest(open);
        socket.once('close', () => open.delete(socket));
        splice(socket.setNoDelay(), connect({ ...door, noDelay: true }));
        events.dialled(index);
      });
      this.child.send('taken');
    });
    this.child.on('close', (code, signal) => {
      for (const server of this.servers) server.close();
      if (!this.stopped) events.ended(signal ? `was killed by ${signal}` : `ended with status ${code}`);
    });
  }

  stop(): void {
    this.stopped = true;
    this.child.kill('SIGKILL');
  }
}

function closeOldest(open: Set<Socket>): void {
  for (const oldest of open.values().take(1)) open.delete(oldest.destroy());
}

function confinement({ program, libraries, folder, env }: SandboxSpec): string[] {
  return [
    ['--unshare-all', '--share-net', '--unshare-user', '--uid', NOBODY, '--gid', NOBODY, '--cap-drop', 'ALL'],
    ['--die-with-parent', '--new-session', '--hostname', 'external-secrets'],
    ['--ro-bind', program, PROGRAM],
    ['--ro-bind', folder, FILES],
    ['--ro-bind', join(folder, 'hosts'), '/etc/hosts'],
    ...libraries.map((path) => ['--ro-bind', path, path]),
    ['--remount-ro', '/'],
    ...Object.entries(env).map(([name, value]) => ['--setenv', name, value]),
  ].flat();
}

/** The shared libraries that a program loads. An official build has none. */
export async function librariesOf(program: string): Promise<string[]> {
  const listed = await run('ldd', [program]).catch(() => '');
  return listed.match(/\/\S+(?= \(0x)/g) ?? [];
}
