import { accountSecret } from '@ebbtide/authorization';
import { accessSecret, StoredSecret } from '@ebbtide/hosting';
import { homeNamespace, refOf, type Cluster } from '@ebbtide/sdk';
import type { ServiceSettings } from '@ebbtide/service';
import { CATALOG } from '../libs/settings/src/catalog';
import { UNTRUSTED } from './checks/bids';
import { BOOT_TIMEOUT_MS } from './checks/invariants';
import { ApiServer } from './models/api-server';
import { Bidder, type Dialect } from './models/bidder';
import { Gateway } from './models/gateway';
import { Market } from './models/market';
import { RecordBidder } from './models/record-bidder';
import { Tenant } from './models/tenant';
import { startServices } from './services';
import { note, world } from './world';

const DEFAULTS = Object.fromEntries(
  Object.entries(CATALOG).map(([name, { fallback }]) => [name, fallback?.value]),
);

/** Sets up one account with its clusters, the bidders, and the two services. */
export function install(): void {
  const { random } = world;
  // One is honest, or no pod would have to run in the end.
  openMarket(random.chance(0.5) ? ['sly', 'fair'] : ['sly', 'shady', 'fair']);
  if (random.chance(0.3)) world.market.bidders.push(new RecordBidder(UNTRUSTED, true));
  const owner = signIn('owner');
  world.tenants = (random.chance(0.1) ? ['alpha', 'beta'] : ['alpha']).map((name) => {
    const scaling = {
      hold: random.pick(['0s', '10s', '30s']),
      maxNodes: random.between(1, 4),
      maxPricePerHour: random.pick([undefined, 60, 100]),
      nodeLifetime: random.pick(['24h', '24h', '24h', '24h', '5m']),
    };
    note(`${name} has ${JSON.stringify(scaling)}`);
    return new Tenant(createCluster(owner, name, scaling));
  });
  world.quota = random.pick([undefined, undefined, 3]);
  start({
    // Its renewals would otherwise be most of a run's steps.
    leaseDurationMs: 300_000,
    bootTimeoutMs: BOOT_TIMEOUT_MS,
    releaseTimeoutMs: 60_000,
    quotaNodes: world.quota,
    streams: random.pick([[], ['wss://stream.test']]),
  });
}

/** With the hosting cluster and the gateway. Only the bidder named `fair` never lies. */
export function openMarket(bidders: string[], dialects: Dialect[] = ['go', 'deno', 'records']): void {
  world.hosting = new ApiServer('hosting');
  world.gateway = new Gateway();
  world.market = new Market();
  for (const name of bidders) {
    const [dialect, honest] = [world.random.pick(dialects), name === 'fair'];
    world.market.bidders.push(
      dialect === 'records' ? new RecordBidder(name, honest) : new Bidder(name, dialect, honest),
    );
  }
  const keys = new StoredSecret(DEFAULTS['namespace'] as string, 'authorization-keys', 'authorization-keys');
  storeSecret(keys, { sealKey: '', clientKey: '' });
}

/** Returns the account's DID. */
export function signIn(name: string): string {
  const did = `did:plc:${name.padEnd(24, '2')}`;
  const sealed = JSON.stringify({ value: { method: 'app-password', password: 'password' } });
  storeSecret(accountSecret(did), { id: 'sign-in', attestationKey: name, sealed });
  return did;
}

export function createCluster(account: string, name: string, scaling: object, asleep = false): Cluster {
  const cluster = world.hosting.store.create('clusters', {
    metadata: { namespace: homeNamespace(account), name },
    spec: { id: world.random.hex(20), account, running: true, scaling, grants: [] },
    status: asleep
      ? { phase: 'Unavailable', reason: 'asleep' }
      : { phase: 'Ready', instance: { id: name, address: `https://${name}` } },
  }) as Cluster;
  storeSecret(accessSecret(refOf(cluster)), { ca: '', cert: '', key: '' });
  return cluster;
}

/** Starts the scaler and node-market, with these settings in place of the defaults. */
export function start(settings: object = {}): void {
  world.services = startServices(settingsWith(settings));
}

export function settingsWith(settings: object): ServiceSettings {
  return {
    ...DEFAULTS,
    join: 'all',
    listen: { host: 'service', port: 80 },
    natsUrl: 'nats://nats',
    plcUrl: 'https://plc.test',
    bidders: world.market.bidders.filter(({ name }) => name !== UNTRUSTED).map(({ did }) => did),
    ...settings,
  } as unknown as ServiceSettings;
}

function storeSecret(secret: StoredSecret<any>, fields: Record<string, string>): void {
  const data = Object.fromEntries(Object.entries(fields).map(([key, text]) => [key, btoa(text)]));
  world.hosting.store.create('secrets', { metadata: { ...secret['metadata'] }, data });
}
