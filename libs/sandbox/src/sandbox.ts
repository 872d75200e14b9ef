import * as fs from 'node:fs';
import { join } from 'node:path';
import { listFolder } from '@ebbtide/files';
import { bootScript, enterScript, launchScript } from './boot-script';
import { chooseCpus, createCgroups, planCgroups, planFlusherCgroup } from './cgroups';
import { Guest } from './guest';
import { writeSeed } from './seed';
import type { GuestSpec } from './spec';

const FLUSHERS_MEMORY_MIB = 1_024;

/** A guest in Linux namespaces. It shares the host's kernel, so it contains accidents but is not a security boundary. */
export class Sandbox extends Guest {
  constructor(guestsDir: string, id: string) {
    super(guestsDir, id, { recordFile: 'guest.json', pidFile: 'init.pid', link: `sbx${id}` });
  }

  /** Every guest that has left something in the folder, running or not. */
  static all(guestsDir: string): Sandbox[] {
    return listFolder(guestsDir).map((id) => new Sandbox(guestsDir, id));
  }

  /** Resolves once the guest is attached to the bridge. After a failure, `end` cleans up. */
  async boot(spec: GuestSpec): Promise<void> {
    const { cpus, memoryMiB, network } = spec;
    const cgroups = planCgroups(`sandbox-${this.id}`);
    const flushers = planFlusherCgroup(cgroups);
    this.writeRecord(spec, {
      address: network.address,
      cgroups: flushers ? [...cgroups, flushers] : cgroups,
    });
    const hostCpus = chooseCpus(cpus);
    createCgroups(cgroups, memoryMiB, hostCpus);
    if (flushers) createCgroups([flushers], FLUSHERS_MEMORY_MIB, hostCpus);

    const hostname = spec.cloudConfig.hostname ?? `guest-${this.id}`;
    const work = join(this.folder, 'private');
    fs.mkdirSync(work, { mode: 0o700 });
    if (fs.existsSync(this.reservedDisk)) fs.renameSync(this.reservedDisk, join(work, 'disk'));
    writeSeed(join(work, 'seed'), hostname, spec, hostCpus);
    fs.writeFileSync(join(work, 'boot.sh'), bootScript(hostname, spec, cgroups, flushers));
    fs.writeFileSync(join(work, 'enter.sh'), enterScript(cgroups));
    fs.writeFileSync(join(work, 'launch.sh'), launchScript(work));
    await this.launch('/bin/sh', [join(work, 'launch.sh')], (pid) =>
      Promise.all([this.uplink.plug(pid, network), network.egress && this.uplink.startNat(pid, this.log)]),
    );
  }
}
