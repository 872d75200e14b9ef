import { createServer, type AddressInfo, type Server } from 'node:net';
import { join } from 'node:path';
import { backoffMs } from '@ebbtide/concurrency';
import { writeAtomically } from '@ebbtide/files';
import type { Daemon } from '@ebbtide/processes';
import { messageOf } from '@ebbtide/sdk';
import { listen, type HostPort } from '@ebbtide/sockets';
import type { CauseReader, Program, ProgramState } from './runner';
import { Sandbox, type SandboxSpec } from './sandbox';

/** A process that stayed up this long is restarted at once the next time it ends. */
const STEADY_MS = 10_000;
const LOOPBACK = '127.0.0.1';

type Executable = Pick<SandboxSpec, 'program' | 'mounts' | 'args' | 'env'>;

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
  private sandbox: Sandbox | undefined;
  private starting: Promise<void> | undefined;
  private restart: NodeJS.Timeout | undefined;
  private failures = 0;
  private stopped = false;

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

  start(): Promise<void> {
    return (this.starting = this.launch().catch(async (error: unknown) => {
      await this.kill();
      this.ended(0, 'could not be started', messageOf(error));
    }));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.restart);
    await this.starting;
    await this.kill();
  }

  private async kill(): Promise<void> {
    this.sandbox?.stop();
    await this.sandbox?.exited;
  }

  private async launch(): Promise<void> {
    const { kind, place, state } = this;
    const { args, env, calls = [], volume } = this.program;
    const executable = await kind.locate();
    const listener = volume && (await loopbackListener());
    const [startedAt, called] = [Date.now(), new Set<string>()];
    let cause: string | undefined;
    try {
      const spec = {
        ...executable,
        name: kind.name,
        bubblewrap: kind.bubblewrap,
        dataLimitBytes: kind.dataLimitBytes,
        launcher: join(import.meta.dirname, 'launcher.js'),
        args: [...executable.args, ...args],
        env: { ...executable.env, ...env, ...(listener && { LISTEN_FDS: '1' }) },
        folder: place.folder,
        data: volume && kind.diskOf?.(volume.name),
        listener,
        allowedAddresses: calls.map(addressOf),
      };
      this.sandbox = new Sandbox(spec, {
        dialled: (target) => {
          const url = calls[target] ?? '';
          if (called.has(url)) return;
          called.add(url);
          this.onChange();
        },
        line: (text) => (cause = kind.causeIn(text) ?? cause),
        ended: (how) => this.ended(Date.now() - startedAt, how, cause),
      });
      if (this.sandbox.pid) place.daemon.record(this.sandbox.pid);
      const address = listener && { host: LOOPBACK, port: (listener.address() as AddressInfo).port };
      Object.assign(state, { running: true, called, address });
    } finally {
      listener?.close();
    }
    this.onChange();
  }

  private ended(uptimeMs: number, how: string, cause: string | undefined): void {
    if (this.stopped) return;
    Object.assign(this.state, { running: false, address: undefined, lastEnd: { how, cause } });
    this.failures = uptimeMs > STEADY_MS ? 1 : this.failures + 1;
    this.restart = setTimeout(() => void this.start(), backoffMs(this.failures, 250, 60_000));
    this.onChange();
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
