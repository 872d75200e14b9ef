import type { ChildProcess } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Daemon, lastLines, listFolder, readState, run, writeState } from '@ebbtide/host';
import { bootScript, enterScript, launchScript } from './boot-script';
import { deleteLink } from './bridge';
import { chooseCpus, createCgroups, planCgroups, removeCgroups, type Cgroup } from './cgroups';
import { writeSeed } from './seed';
import { SYSTEM_PATH, type GuestSpec } from './spec';

export interface RunningGuest {
  id: string;
  pid: number;
  address: string;
  cpus: number;
  memoryMiB: number;
  startedAt: string;
  notes: Record<string, string>;
}

type GuestRecord = Omit<RunningGuest, 'id' | 'pid'> & { cgroups: Cgroup[] };

const env = { PATH: SYSTEM_PATH, HOME: '/root' };

/**
 * One guest in Linux namespaces. It outlives the process that booted it. Booting and ending need root.
 * It shares the host's kernel, so it keeps accidents in, but is no wall against an attacker.
 */
export class Sandbox {
  private readonly folder: string;
  private readonly init: Daemon;
  private readonly nat: Daemon;
  private readonly link: string;

  /** The id has 12 hexadecimal digits, and is unique on the machine. */
  constructor(
    guestsDir: string,
    readonly id: string,
  ) {
    this.folder = join(guestsDir, id);
    this.init = new Daemon(join(this.folder, 'init.pid'));
    this.nat = new Daemon(join(this.folder, 'nat.pid'));
    this.link = `sbx${id}`;
  }

  /** Every guest that has left something in the folder, running or not. */
  static all(guestsDir: string): Sandbox[] {
    return listFolder(guestsDir).map((id) => new Sandbox(guestsDir, id));
  }

  /** Undefined unless the guest's init is running. */
  running(): RunningGuest | undefined {
    const pid = this.init.pid();
    const record = this.record();
    if (pid === undefined || !record) return undefined;
    const { address, cpus, memoryMiB, startedAt, notes } = record;
    return { id: this.id, pid, address, cpus, memoryMiB, startedAt, notes };
  }

  /** The last lines that the guest printed. */
  console(): string {
    return lastLines(join(this.folder, 'console.log'), 10);
  }

  /** Resolves once the guest is plugged in. If it fails, `end` removes what was made. */
  async boot(spec: GuestSpec): Promise<void> {
    const { cpus, memoryMiB, network, notes = {} } = spec;
    const cgroups = planCgroups(`sandbox-${this.id}`);
    const record: GuestRecord = {
      address: network.address,
      cpus,
      memoryMiB,
      startedAt: new Date().toISOString(),
      notes,
      cgroups,
    };
    writeState(join(this.folder, 'guest.json'), record, 0o644);
    const hostCpus = chooseCpus(cpus);
    createCgroups(cgroups, memoryMiB, hostCpus);

    const hostname = spec.cloudConfig.hostname ?? `guest-${this.id}`;
    const work = join(this.folder, 'private');
    fs.mkdirSync(work, { mode: 0o700 });
    writeSeed(join(work, 'seed'), hostname, spec, hostCpus);
    fs.writeFileSync(join(work, 'boot.sh'), bootScript(hostname, spec, cgroups));
    fs.writeFileSync(join(work, 'enter.sh'), enterScript(cgroups));
    fs.writeFileSync(join(work, 'launch.sh'), launchScript(work));
    const log = join(this.folder, 'console.log');
    const child = this.init.start({ program: '/bin/sh', args: [join(work, 'launch.sh')], env, log }, true);
    const pid = await this.started(child, 'The guest');

    const plug = `link add ${this.link} type veth peer name eth0 netns ${pid}\nlink set ${this.link} master ${network.bridge}\nlink set ${this.link} type bridge_slave isolated ${network.neighbours ? 'off' : 'on'}\nlink set ${this.link} up\n`;
    await Promise.all([
      run('ip', ['-batch', '-'], { input: plug }),
      network.egress && this.startNat(pid, log),
    ]);
    child.stdin?.on('error', () => undefined).end('\n');
    child.stdout?.destroy();
  }

  /** Ends the guest at once, and removes all that it had. Safe to repeat. */
  async end(): Promise<void> {
    await Promise.all([this.init.stop(0), this.nat.stop(0)]);
    await removeCgroups(this.record()?.cgroups ?? []);
    await deleteLink(this.link);
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  private record(): GuestRecord | undefined {
    return readState<GuestRecord>(join(this.folder, 'guest.json'));
  }

  /** Resolves to the pid, at the child's first output. */
  private started(child: ChildProcess, what: string): Promise<number> {
    return new Promise((resolve, reject) => {
      child.stdout?.once('data', () => resolve(Number(child.pid)));
      child.once('close', () => reject(new Error(`${what} did not start: ${this.console()}`)));
    });
  }

  /** NAT in user mode, so that the host's routes, firewall and forwarding stay as they are. */
  private async startNat(pid: number, log: string): Promise<void> {
    const command = `exec slirp4netns --configure --disable-host-loopback --ready-fd=3 ${pid} nat0 3>&1 >&2`;
    const child = this.nat.start({ program: '/bin/sh', args: ['-c', command], env, log }, true);
    await this.started(child, "The guest's NAT");
    child.stdin?.destroy();
    child.stdout?.destroy();
  }
}
