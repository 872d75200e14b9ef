import { setTimeout as sleep } from 'node:timers/promises';
import { listGuests, type LocalGuest, type PortName } from '@ebbtide/local-stack';
import { asRoot, signal as send } from '../support/shell';
import type { Stack } from '../support/stack';
import { chance, pick } from './chance';
import type { Disks } from './disks';
import { familyOf, remember, type Victim, type Victims } from './victims';

/** A fault that has struck. */
export interface Fault {
  kind: string;
  target: string;
  /** For one that lasts. */
  end?: () => Promise<unknown>;
}

const RENTING = /^(node-market|bidder-\d|pds|kube-apiserver|etcd|nats|gateway)$/;
/** They stand for other people's machines, and keep their power. */
const MARKET = /^(bidder-\d|pds|plc)$/;
const CUT_PORTS: PortName[] = [
  ...(['gateway', 'tunnel', 'egress', 'ingress-tls', 'control-plane'] as const),
  ...(['etcd', 'kube-apiserver', 'nats', 'pds', 'vault'] as const),
];

/** What can be done to one stack. It touches only that stack's processes, links, connections and disks. */
export class Faults {
  /** The roles of the guests that were killed. Every other guest counts as healthy. */
  readonly killedGuests = new Set<string>();
  /** How many power cuts have lost a file that was not synced. */
  lossyPowerCuts = 0;
  /** The targets of the faults that last. */
  private readonly held = new Set<string>();
  private spared: string | undefined;

  constructor(
    private readonly stack: Stack,
    private readonly victims: Victims,
    private readonly disks: Disks,
  ) {}

  /** Strikes once, with a kind that has a target just now. */
  async strike(): Promise<Fault> {
    const { victims } = this;
    const kinds: [weight: number, strike: () => Promise<Fault | undefined>][] = [
      [25, () => this.kill('kill', this.services())],
      [21, () => this.pause('pause', this.services())],
      [8, () => this.kill('kill', victims.controlPlanes())],
      [6, () => this.pause('pause', victims.controlPlanes())],
      [4, () => this.kill('kill', victims.volumePrograms())],
      [3, () => this.pause('pause', victims.volumePrograms())],
      [2, () => this.killGuest()],
      [4, () => this.pause('pause', victims.guests())],
      [7, () => this.kill('kill', victims.guestPrograms())],
      [6, () => this.unplug()],
      [10, () => this.reset()],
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

  /**
   * Ends every process of the installation at one moment, and drops what its disk had not flushed. The guests and the
   * market run on. The power is back when this resolves.
   */
  async cutPower(): Promise<Fault> {
    const supervisor = [this.stack.folder.supervisor('user').pid()!];
    const { victims } = this;
    const running = () => {
      const services = victims.services().filter(({ target }) => !MARKET.test(target));
      return familyOf([...services, ...victims.controlPlanes()].flatMap(({ pids }) => pids));
    };
    await signal('STOP', supervisor);
    try {
      // A service may have started another process since the list was made.
      for (let pids = running(); pids.length > 0; pids = running()) {
        await signal('STOP', pids);
        await signal('KILL', pids);
      }
      if (await this.disks.installation.cutPower()) this.lossyPowerCuts++;
    } finally {
      await signal('CONT', supervisor);
    }
    return { kind: 'cut', target: 'power' };
  }

  private services(): Victim[] {
    return this.victims.services().filter(({ target }) => target !== this.spared);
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
    const survivors = remember(pids);
    return this.lasting(kind, target, begin, () => signal('CONT', survivors()));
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
    const name = pick(['installation', 'market'] as const);
    const disk = this.disks[name];
    return this.lasting(
      'fill',
      `${name}'s disk`,
      () => disk.fill(),
      () => disk.free(),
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
  return succeeds(send(name, pids));
}
