import * as fs from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { allOf } from '@ebbtide/concurrency';
import { lastLines, readState, writeState } from '@ebbtide/files';
import { Cgroup, Daemon } from '@ebbtide/processes';
import { allocateFile } from './disk-space';
import { GUEST_ENV, type GuestSpec } from './spec';
import { started, Uplink } from './uplink';

export interface RunningGuest {
  id: string;
  pid: number;
  address: string;
  cpus: number;
  memoryMiB: number;
  startedAt: string;
  notes: Record<string, string>;
}

/**
 * A sandbox or a virtual machine. All of its state is in its folder, so it outlives the process that booted it. Booting
 * and ending it need root.
 */
export abstract class Guest {
  protected readonly folder: string;
  protected readonly recordFile: string;
  protected readonly log: string;
  /** Exists from `reserveDisk` until the boot makes it the guest's disk. */
  protected readonly reservedDisk: string;
  protected readonly daemon: Daemon;
  protected readonly uplink: Uplink;

  /** The id has 12 hexadecimal digits, and is unique on the machine. */
  protected constructor(
    guestsDir: string,
    readonly id: string,
    names: Record<'recordFile' | 'pidFile' | 'link', string>,
  ) {
    this.folder = join(guestsDir, id);
    this.recordFile = join(this.folder, names.recordFile);
    this.log = join(this.folder, 'console.log');
    this.reservedDisk = join(this.folder, 'reserved-disk');
    this.daemon = new Daemon(join(this.folder, names.pidFile));
    this.uplink = new Uplink(this.folder, names.link);
  }

  /**
   * Takes the host's space for the whole disk, before the boot. Without this the disk is sparse, and a full host loses
   * writes that the guest's programs believe to be done. After a failure, `end` cleans up.
   */
  async reserveDisk(diskMiB: number): Promise<void> {
    fs.mkdirSync(this.folder, { recursive: true });
    await allocateFile(this.reservedDisk, diskMiB);
  }

  /** Whether it was ever booted, and has not been ended. */
  exists(): boolean {
    return fs.existsSync(this.recordFile);
  }

  /** Undefined unless its process is running. */
  running(): RunningGuest | undefined {
    const pid = this.daemon.pid();
    const record = readState<RunningGuest>(this.recordFile);
    if (pid === undefined || !record) return undefined;
    const { address, cpus, memoryMiB, startedAt, notes } = record;
    return { id: this.id, pid, address, cpus, memoryMiB, startedAt, notes };
  }

  /** The last lines that it printed. */
  console(): string {
    return stripVTControlCharacters(lastLines(this.log, 10)).replaceAll('\r', '');
  }

  /** Ends it at once, and removes all that it had. Safe to repeat. */
  async end(): Promise<void> {
    await allOf([this.daemon.stop(0), this.uplink.remove()]);
    // Only a sandbox has cgroups.
    const { cgroups = [] } = readState<{ cgroups?: { path: string }[] }>(this.recordFile) ?? {};
    await new Cgroup(cgroups.map(({ path }) => path)).remove();
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  /** Call this before creating anything else for the guest, so that `end` can clean up after a failed boot. */
  protected writeRecord(
    { cpus, memoryMiB, notes = {} }: Pick<GuestSpec, 'cpus' | 'memoryMiB' | 'notes'>,
    own: { address: string; cgroups?: { path: string }[] },
  ): void {
    writeState(
      this.recordFile,
      { ...own, cpus, memoryMiB, startedAt: new Date().toISOString(), notes },
      0o644,
    );
  }

  /**
   * Starts a program that prints a line when its network namespace exists, and then waits to read one. It gets that
   * line once `connect` has set up the namespace.
   */
  protected async launch(
    program: string,
    args: string[],
    connect: (pid: number) => Promise<unknown>,
  ): Promise<void> {
    const child = this.daemon.start({ program, args, env: GUEST_ENV, log: this.log }, true);
    await connect(await started(child, 'The guest', this.log));
    child.stdin?.on('error', () => undefined).end('\n');
    child.stdout?.destroy();
  }
}
