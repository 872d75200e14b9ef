import { createServer, type AddressInfo, type Server } from 'node:net';
import { join } from 'node:path';
import { writeAtomically } from '@ebbtide/files';
import { keepRunning, type Daemon } from '@ebbtide/processes';
import { messageOf } from '@ebbtide/sdk';
import { listen, type HostPort } from '@ebbtide/sockets';
import type { CauseReader, Program, ProgramState } from './runner';
import { runSandbox, type SandboxEvents, type SandboxSpec } from './sandbox';

const BACKOFF = { firstMs: 250, capMs: 60_000 };
const LOOPBACK = '127.0.0.1';

export type Executable = Pick<SandboxSpec, 'program' | 'mounts' | 'args' | 'env'>;

export interface ProcessKind extends Pick<SandboxSpec, 'name' | 'bubblewrap' | 'dataLimitBytes'> {
  /** Finds the executable on this host. Its arguments come before those of each `Program`. */
  locate(): Promise<Executable>;
  /** The folder that is a Volume's disk. */
  diskOf?(volume: string): string;
  causeIn: CauseReader;
}

/** One program in a sandbox, restarted with back-off whenever it ends. */
export class ConfinedProcess {
  readonly state: ProgramState;
  private readonly files: Program['files'] = {};
  private readonly stopping = new AbortController();
  private loop: Promise<void> | undefined;

  constructor(
    private readonly kind: ProcessKind,
    private readonly program: Program,
    private readonly place: { folder: string; daemon: Daemon },
    private readonly onChange: () => void,
  ) {
    this.state = { revision: program.revision, running: false };
  }

  writeFiles(files: Program['files']): void {
    for (const [name, content] of Object.entries(files)) {
      if (this.files[name] !== content) writeAtomically(join(this.place.folder, name), content);
      this.files[name] = content;
    }
  }

  /** Resolves once the program has started, or has failed to start for the first time. */
  start(): Promise<void> {
    return new Promise((resolve) => {
      const update = (change: Partial<ProgramState>): void => {
        Object.assign(this.state, change);
        this.onChange();
        resolve();
      };
      this.loop = keepRunning(
        () => this.run(update).catch((error) => ({ how: 'could not be started', cause: messageOf(error) })),
        (lastEnd) => update({ running: false, address: undefined, lastEnd }),
        BACKOFF,
        this.stopping.signal,
      );
    });
  }

  /** Resolves once the program has exited. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await this.loop;
  }

  private async run(update: (change: Partial<ProgramState>) => void): Promise<ProgramState['lastEnd']> {
    const { kind, place } = this;
    const { args, env, calls = [], volume } = this.program;
    const executable = await kind.locate();
    const listener = volume && (await loopbackListener());
    const address = listener && { host: LOOPBACK, port: (listener.address() as AddressInfo).port };
    const called = new Set<string>();
    let cause: string | undefined;
    const spec = {
      ...kind,
      ...executable,
      launcher: join(import.meta.dirname, 'launcher.js'),
      args: [...executable.args, ...args],
      env: { ...executable.env, ...env, ...(listener && { LISTEN_FDS: '1' }) },
      folder: place.folder,
      data: volume && kind.diskOf?.(volume.name),
      listener,
      allowedAddresses: calls.map(addressOf),
    };
    const events: SandboxEvents = {
      started: (pid) => {
        place.daemon.record(pid);
        update({ running: true, called, address });
      },
      dialled: (target) => {
        const url = calls[target] ?? '';
        if (!called.has(url)) update({ called: called.add(url) });
      },
      line: (text) => (cause = kind.causeIn(text) ?? cause),
    };
    const exit = runSandbox(spec, events, this.stopping.signal);
    // The program has its own copy of the listener by now.
    listener?.close();
    return { how: await exit, cause };
  }
}

async function loopbackListener(): Promise<Server> {
  const server = createServer((socket) => socket.destroy());
  await listen(server, { host: LOOPBACK, port: 0 });
  return server;
}

function addressOf(url: string): HostPort {
  const { hostname, port } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 443) };
}
