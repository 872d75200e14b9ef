import type { Process } from './engine/loop';
import { LIES } from './models/bidder';
import { note, world } from './world';

/** The highest chance of each, at every occasion for it. */
const CHANCES = {
  'lost request': 0.06,
  'lost answer': 0.06,
  'late message': 0.05,
  'repeated message': 0.4,
  'failed read': 0.15,
  'stale cache': 0.08,
  'broken watch': 0.04,
  'half-open connection': 0.8,
  crash: 0.004,
  'bidder crash': 0.3,
  'skipped hint': 0.4,
  'repeated hint': 0.5,
  'forged hints': 0.6,
  ...(Object.fromEntries(LIES.map((lie) => [lie, 0.4])) as Record<(typeof LIES)[number], number>),
  // Few guests are released while faults are being injected.
  'ignored release': 1,
};

/** Faults that are injected at random times. Each returns what it affected, if anything. */
export type Incidents = Record<string, (faults: Faults, forMs: number) => string | undefined>;

const INCIDENTS: Incidents = {
  outage(faults: Faults, forMs: number) {
    const { random, hosting, tenants, market } = world;
    const servers = [hosting, ...tenants.map(({ api }) => api)];
    const hosts = market.bidders.flatMap(({ host }) => [host, `pds.${host}`]);
    const name = random.pick(
      random.pick([servers.map((each) => each.name), ['nats', 'pds.owner.test', 'stream'], hosts]),
    );
    faults.cutOffUntil.set(name, world.loop.now + forMs);
    for (const watch of servers.find((each) => each.name === name)?.watches.splice(0) ?? []) watch.destroy();
    return name;
  },
  'silent watches'(_: Faults, forMs: number) {
    const server = world.random.pick([world.hosting, world.random.pick(world.tenants).api]);
    server.staleUntil = world.loop.now + forMs;
    return server.name;
  },
  'stalled stream'(_: Faults, forMs: number) {
    world.market.stream.stalledUntil = world.loop.now + forMs;
    return 'stream';
  },
  'gateway outage'(_: Faults, forMs: number) {
    world.gateway.goDown(forMs * 2);
    return 'gateway';
  },
  pause(_: Faults, forMs: number) {
    const { process, label } = world.random.pick(world.services);
    process.pausedUntil = world.loop.now + forMs;
    return label;
  },
  'clock jump'(faults: Faults, forMs: number) {
    const { host, label } = world.random.pick(world.services);
    host.skewMs += forMs * world.random.pick([-6, -1, 1, 6]);
    faults.furthestAheadMs = Math.max(faults.furthestAheadMs, host.skewMs);
    return `${label}, now ${host.skewMs} ms off`;
  },
  'dead guest'() {
    const guest = world.random.pick(world.guests.filter(({ running }) => running));
    if (!guest) return undefined;
    const { bidder, receipt } = guest.boot;
    if (world.random.chance(0.5)) guest.hang();
    else {
      for (const each of world.guests) if (each.boot.receipt === receipt) each.end();
      void world.market.bidders.find(({ name }) => name === bidder)!.reportEnd(receipt);
    }
    return guest.claim?.metadata.name;
  },
};

export const FAULTS = [...Object.keys(CHANCES), ...Object.keys(INCIDENTS)];

/** What goes wrong in one run. Each run has only some kinds, so that the frequent don't hide the rare. */
export class Faults {
  readonly counts: Record<string, number> = {};
  readonly cutOffUntil = new Map<string, number>();
  furthestAheadMs = 0;
  /** By this time, every incident so far is over. */
  lastEndsAt = 0;
  private readonly chances = new Map<string, number>();

  /** `more` are the incidents of one scenario. */
  start(forMs: number, more: Incidents = {}): void {
    const { random } = world;
    for (const [kind, highest] of Object.entries(CHANCES))
      if (random.chance(0.45)) this.chances.set(kind, highest * random.next());
    this.plan(INCIDENTS, forMs);
    if (Object.keys(more).length > 0) this.plan(more, forMs);
  }

  private plan(incidents: Incidents, forMs: number): void {
    const { random, loop } = world;
    for (let left = random.between(0, 5); left > 0; left--) {
      const [kind, strike] = random.pick(Object.entries(incidents));
      loop.after(random.between(0, forMs - 1), () => {
        const lengthMs = random.between(1_000, 100_000);
        const what = strike(this, lengthMs);
        this.lastEndsAt = Math.max(this.lastEndsAt, loop.now + 2 * lengthMs);
        if (what) this.count(kind, `${what} (${lengthMs} ms)`);
      });
    }
  }

  /** Stops injecting faults. Outages in progress end by themselves, and clocks are corrected. */
  stop(): void {
    note('Faults stop');
    this.chances.clear();
    for (const { host } of world.services) host.skewMs = 0;
  }

  strikes(kind: keyof typeof CHANCES, what: string): boolean {
    const chance = this.chances.get(kind);
    if (!chance || !world.random.chance(chance)) return false;
    this.count(kind, what);
    return true;
  }

  isCutOff(name: string): boolean {
    return world.loop.now < (this.cutOffUntil.get(name) ?? 0);
  }

  /** Called after each step that a service took. */
  mayCrash(process: Process): void {
    const service = world.services.find((each) => each.process === process);
    if (service && this.strikes('crash', service.label)) service.crash(world.random.between(100, 20_000));
  }

  private count(kind: string, what: string): void {
    this.counts[kind] = (this.counts[kind] ?? 0) + 1;
    note(`FAULT ${kind}: ${what}`);
  }
}
