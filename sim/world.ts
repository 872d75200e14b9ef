import type { Host } from './clusters/host';
import type { Loop } from './engine/loop';
import type { Random } from './engine/random';
import type { Faults } from './faults';
import type { ApiServer } from './models/api-server';
import type { Gateway } from './models/gateway';
import type { Guest } from './models/guest';
import type { Market } from './models/market';
import type { Tenant } from './models/tenant';
import type { Service } from './services';

/** All of one run. */
export interface World {
  loop: Loop;
  random: Random;
  faults: Faults;
  hosting: ApiServer;
  /** By name: every API server. */
  servers: Map<string, ApiServer>;
  tenants: Tenant[];
  gateway: Gateway;
  market: Market;
  guests: Guest[];
  services: Service[];
  /** Only in the scenario `clusters`. */
  host: Host;
  /** The account's quota of nodes. */
  quota: number | undefined;
  /** By RFP: the bidders whose bids on it must not be accepted. */
  barred: Map<string, string[]>;
  /** What happened, a line each. */
  history: string[];
  failure?: { check: string; message: string };
}

/** The run that is under way. */
export let world: World;

export function newWorld(first: Pick<World, 'loop' | 'random'>): World {
  return (world = {
    ...first,
    servers: new Map(),
    tenants: [],
    guests: [],
    services: [],
    barred: new Map(),
    history: [],
  } as unknown as World);
}

export function note(line: string): void {
  world.history.push(`${(world.loop.now / 1_000).toFixed(3).padStart(9)} ${line}`);
}

/** The first failure ends the run. */
export function fail(check: string, message: string): void {
  world.failure ??= { check, message };
}
