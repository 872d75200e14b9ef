import * as fs from 'node:fs';
import { join } from 'node:path';
import { lastLines, listFolder, readState, writeState } from '@ebbtide/files';
import { Daemon } from '@ebbtide/processes';
import { bootScript, enterScript, launchScript } from './boot-script';
import {
  chooseCpus,
  createCgroups,
  planCgroups,
  planFlusherCgroup,
  removeCgroups,
  type Cgroup,
} from './cgroups';
import { GUEST_ENV as env, started, type Guest, type RunningGuest } from './guest';
import { writeSeed } from './seed';
import type { GuestSpec } from './spec';
import { Uplink } from './uplink';

const FLUSHERS_MEMORY_MIB = 1_024;

type GuestRecord = Omit<RunningGuest, 'id' | 'pid'> & { cgroups: Cgroup[] };

/**
 * One guest in Linux namespaces. It outlives the process that booted it, and booting and ending it need root. It shares
 * the host's kernel, so it contains accidents but is not a security boundary.
 */
export class Sandbox implements Guest {
  private readonly folder: string;
  private readonly init: Daemon;
  private readonly uplink: Uplink;

  /** The id has 12 hexadecimal digits, and is unique on the machine. */
  constructor(
    guestsDir: string,
    readonly id: string,
  ) {
    this.folder = join(guestsDir, id);
    this.init = new Daemon(join(this.folder, 'init.pid'));
    this.uplink = new Uplink(this.folder, `sbx${id}`);
  }

  /** Every guest that has left something in the folder, running or not. */
  static all(guestsDir: string): Sandbox[] {
    return listFolder(guestsDir).map((id) => new Sandbox(guestsDir, id));
  }

  running(): RunningGuest | undefined {
    const pid = this.init.pid();
    const record = this.record();
    if (pid === undefined || !record) return undefined;
    const { address, cpus, memoryMiB, startedAt, notes } = record;
    return { id: this.id, pid, address, cpus, memoryMiB, startedAt, notes };
  }

  console(): string {
    return lastLines(join(this.folder, 'console.log'), 10);
  }

  /** Resolves once the guest is attached to the bridge. After a failure, `end` cleans up. */
  async boot(spec: GuestSpec): Promise<void> {
    const { cpus, memoryMiB, network, notes = {} } = spec;
    const cgroups = planCgroups(`sandbox-${this.id}`);
    const flushers = planFlusherCgroup(cgroups);
    const record: GuestRecord = {
      address: network.address,
      cpus,
      memoryMiB,
      startedAt: new Date().toISOString(),
      notes,
      cgroups: flushers ? [...cgroups, flushers] : cgroups,
    };
    writeState(join(this.folder, 'guest.json'), record, 0o644);
    const hostCpus = chooseCpus(cpus);
    createCgroups(cgroups, memoryMiB, hostCpus);
    if (flushers) createCgroups([flushers], FLUSHERS_MEMORY_MIB, hostCpus);

    const hostname = spec.cloudConfig.hostname ?? `guest-${this.id}`;
    const work = join(this.folder, 'private');
    fs.mkdirSync(work, { mode: 0o700 });
    writeSeed(join(work, 'seed'), hostname, spec, hostCpus);
    fs.writeFileSync(join(work, 'boot.sh'), bootScript(hostname, spec, cgroups, flushers));
    fs.writeFileSync(join(work, 'enter.sh'), enterScript(cgroups));
    fs.writeFileSync(join(work, 'launch.sh'), launchScript(work));
    const log = join(this.folder, 'console.log');
    const child = this.init.start({ program: '/bin/sh', args: [join(work, 'launch.sh')], env, log }, true);
    const pid = await started(child, 'The guest', log);

    await Promise.all([this.uplink.plug(pid, network), network.egress && this.uplink.startNat(pid, log)]);
    child.stdin?.on('error', () => undefined).end('\n');
    child.stdout?.destroy();
  }

  async end(): Promise<void> {
    await Promise.all([this.init.stop(0), this.uplink.remove()]);
    await removeCgroups(this.record()?.cgroups ?? []);
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  private record(): GuestRecord | undefined {
    return readState<GuestRecord>(join(this.folder, 'guest.json'));
  }
}
