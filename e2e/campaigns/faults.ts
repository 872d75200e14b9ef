import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { listFolder, readIfPresent } from '@ebbtide/files';
import { listGuests, listProcesses, type LocalGuest, type PortName } from '@ebbtide/local-stack';
import { processesOf } from '../support/control-plane';
import { asRoot } from '../support/shell';
import type { Stack } from '../support/stack';
import { chance, pick } from './chance';
import type { Disk } from './disk';

/** A fault that has struck. */
export interface Fault {
  kind: string;
  target: string;
  /** For one that lasts. */
  end?: () => Promise<unknown>;
}

interface Victim {
  target: string;
  pids: number[];
}

const GUEST_PROGRAMS: Record<string, RegExp> = {
  agent: /\/agent\.mjs\0$/,
  kubelet: /\/kubelet\0--/,
  containerd: /\/containerd\0--/,
  'kube-proxy': /\/kube-proxy\0--/,
};
const RENTING = /^(node-market|bidder-\d|pds|kube-apiserver|etcd|nats|gateway)$/;
const CUT_PORTS: PortName[] = ['gateway', 'tunnel', 'etcd', 'kube-apiserver', 'nats', 'pds', 'vault'];

/** What can be done to one stack. It touches only that stack's processes, links, connections and disk. */
export class Faults {
  /** The roles of the guests that were killed. Every other guest counts as healthy. */
  readonly killedGuests = new Set<string>();
  /** The targets of the faults that last. */
  private readonly held = new Set<string>();
  private spared: string | undefined;

  constructor(
    private readonly stack: Stack,
    private readonly disk: Disk,
  ) {}

  /** Strikes once, with a kind that has a target just now. */
  async strike(): Promise<Fault> {
    const kinds: [weight: number, strike: () => Promise<Fault | undefined>][] = [
      [28, () => this.kill('kill', this.services())],
      [24, () => this.pause('pause', this.services())],
      [8, () => this.kill('kill', this.controlPlanes())],
      [6, () => this.pause('pause', this.controlPlanes())],
      [2, () => this.killGuest()],
      [5, () => this.pause('pause', this.guests())],
      [5, () => this.kill('kill', this.guestPrograms())],
      [7, () => this.unplug()],
      [11, () => this.reset()],
      [4, () => this.fillDisk()],
    ];
    const lots = kinds.flatMap(([weight, strike]) => Array.from({ length: weight }, () => strike));
    for (;;) {
      const fault = await pick(lots)();
      if (fault) return fault;
      await sleep(10);
    }
  }

  /** Kills one of those that a rental or a release needs. */
  ambush() {
    const involved = this.services().filter(({ target }) => RENTING.test(target));
    const likeliest = involved.filter(({ target }) => target === 'node-market');
    return this.kill('ambush', chance(0.3) ? likeliest : involved);
  }

  /** One of those that stand between the nodes and us. It is not killed meanwhile, which would end the outage. */
  async pausePath(): Promise<Fault> {
    const victim = pick(this.services().filter(({ target }) => ['gateway', 'etcd'].includes(target)));
    this.spared = victim.target;
    const fault = await this.pause('outage', [victim]);
    if (!fault) throw new Error(`${victim.target} could not be paused.`);
    return { ...fault, end: () => fault.end().finally(() => (this.spared = undefined)) };
  }

  private services(): Victim[] {
    return listProcesses(this.stack.folder)
      .filter(({ name }) => name !== this.spared)
      .map(({ name, pid }) => ({ target: name, pids: [pid] }));
  }

  private controlPlanes(): Victim[] {
    return listFolder(this.stack.folder.data('gateway/control-planes')).flatMap((id) =>
      processesOf({ id }).map(({ program, pid }) => ({ target: `tenant's ${program} ${id}`, pids: [pid] })),
    );
  }

  private guests(): Victim[] {
    return listGuests(this.stack.folder).map(({ role, pid }) => ({
      target: `guest ${role}`,
      pids: familyOf(pid),
    }));
  }

  private guestPrograms(): Victim[] {
    return this.guests().flatMap(({ target, pids }) =>
      pids.flatMap((pid) => {
        const command = readIfPresent(`/proc/${pid}/cmdline`) ?? '';
        const name = Object.keys(GUEST_PROGRAMS).find((each) => GUEST_PROGRAMS[each]!.test(command));
        return name ? [{ target: target.replace('guest', `guest's ${name}`), pids: [pid] }] : [];
      }),
    );
  }

  private async kill(kind: string, victims: Victim[]) {
    if (victims.length === 0) return undefined;
    const { target, pids } = pick(victims);
    return (await signal('KILL', pids)) ? { kind, target } : undefined;
  }

  private async pause(kind: string, victims: Victim[]) {
    if (victims.length === 0) return undefined;
    const { target, pids } = pick(victims);
    // A guest may have lost a process since it was listed.
    const begin = async () => (await signal('STOP', pids)) || pids.length > 1;
    return this.lasting(kind, target, begin, () => signal('CONT', pids));
  }

  private async killGuest() {
    const guest = this.someGuest();
    if (!guest) return undefined;
    this.killedGuests.add(guest.role!);
    return this.kill('kill', [{ target: `guest ${guest.role}`, pids: [guest.pid] }]);
  }

  /** One guest's link, or the bridge of all. */
  private async unplug() {
    const guest = chance(0.7) ? this.someGuest() : undefined;
    const link = guest ? `sbx${guest.id}` : this.stack.folder.bridge;
    const set = (state: string) => succeeds(asRoot('/sbin/ip', 'link', 'set', link, state));
    const target = guest ? `guest's link ${guest.role}` : 'bridge';
    return this.lasting(
      'cut',
      target,
      () => set('down'),
      () => set('up'),
    );
  }

  /** Every connection that one of the stack's listeners has accepted. */
  private async reset() {
    const name = pick(CUT_PORTS);
    const { network } = this.stack;
    const own = `( src 127.0.0.1 or src ${network.bridgeAddress} ) and sport = :${network.port(name)}`;
    const closed = await asRoot('ss', '--kill', '--tcp', '--no-header', 'state', 'established', own);
    return closed ? { kind: 'cut', target: `connections to ${name}` } : undefined;
  }

  private fillDisk() {
    return this.lasting(
      'fill',
      'disk',
      () => this.disk.fill().then(() => true),
      async () => this.disk.free(),
    );
  }

  private someGuest(): LocalGuest | undefined {
    const guests = listGuests(this.stack.folder);
    return guests.length > 0 ? pick(guests) : undefined;
  }

  private async lasting(
    kind: string,
    target: string,
    begin: () => Promise<boolean>,
    undo: () => Promise<unknown>,
  ) {
    if (this.held.has(target) || !(await begin())) return undefined;
    this.held.add(target);
    return { kind, target, end: () => undo().finally(() => this.held.delete(target)) };
  }
}

function succeeds(work: Promise<unknown>) {
  return work.then(
    () => true,
    () => false,
  );
}

function signal(name: string, pids: number[]) {
  return succeeds(asRoot('sh', '-c', `kill -${name} ${pids.join(' ')}`));
}

/** A process and all that descend from it. */
function familyOf(root: number) {
  const parents = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => [
      Number(pid),
      Number(/.*\) \S (\d+)/s.exec(readIfPresent(`/proc/${pid}/stat`) ?? '')?.[1]),
    ]);
  const family = [root];
  for (const member of family) for (const [pid, parent] of parents) if (parent === member) family.push(pid!);
  return family;
}
