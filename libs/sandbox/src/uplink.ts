import type { ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { lastLines } from '@ebbtide/files';
import { Daemon, run } from '@ebbtide/processes';
import { deleteLink } from './bridge';
import { GUEST_ENV, type GuestSpec } from './spec';

/** Connects a guest's network namespace to the host: `eth0` on a bridge, and `nat0` to the outside. */
export class Uplink {
  private readonly nat: Daemon;

  constructor(
    folder: string,
    private readonly link: string,
  ) {
    this.nat = new Daemon(join(folder, 'nat.pid'));
  }

  async plug(
    pid: number,
    { bridge, neighbours }: Pick<GuestSpec['network'], 'bridge' | 'neighbours'>,
  ): Promise<void> {
    const commands = [
      `link add ${this.link} type veth peer name eth0 netns ${pid}`,
      `link set ${this.link} master ${bridge}`,
      `link set ${this.link} type bridge_slave isolated ${neighbours ? 'off' : 'on'}`,
      `link set ${this.link} up`,
    ];
    await run('ip', ['-batch', '-'], { input: `${commands.join('\n')}\n` });
  }

  /** NAT in user mode, so that the host's routes, firewall and forwarding stay as they are. */
  async startNat(pid: number, log: string, flags: string[] = []): Promise<void> {
    const command = 'exec slirp4netns --configure --disable-host-loopback --ready-fd=3 "$@" nat0 3>&1 >&2';
    const args = ['-c', command, 'nat', ...flags, String(pid)];
    const child = this.nat.start({ program: '/bin/sh', args, env: GUEST_ENV, log }, true);
    await started(child, "The guest's NAT", log);
    child.stdin?.destroy();
    child.stdout?.destroy();
  }

  async remove(): Promise<void> {
    await this.nat.stop(0);
    await deleteLink(this.link);
  }
}

/** Resolves to the child's pid when the child first prints something. */
export function started(child: ChildProcess, what: string, log: string): Promise<number> {
  return new Promise((resolve, reject) => {
    child.stdout?.once('data', () => resolve(Number(child.pid)));
    child.once('close', () => reject(new Error(`${what} did not start: ${lastLines(log, 10)}`)));
  });
}
