import { accountSecret } from '@ebbtide/authorization';
import { accessSecret, storedMetadata } from '@ebbtide/hosting';
import { homeNamespace, refOf, type Cluster } from '@ebbtide/sdk';
import type { ServiceSettings } from '@ebbtide/service';
import { CATALOG } from '../libs/settings/src/catalog';
import { ApiServer } from './models/api-server';
import { Bidder } from './models/bidder';
import { Gateway } from './models/gateway';
import { Market } from './models/market';
import { Tenant } from './models/tenant';
import { startServices } from './services';
import { note, world } from './world';

const OWNER = `did:plc:${'owner'.padEnd(24, '2')}`;
const DEFAULTS = Object.fromEntries(
  Object.entries(CATALOG).map(([name, { fallback }]) => [name, fallback?.value]),
);

/** Sets up one account with its clusters, the bidders, and the two services. */
export function install(): void {
  const { random } = world;
  world.hosting = new ApiServer('hosting');
  world.gateway = new Gateway();
  world.market = new Market();
  // One is honest, or no pod would have to run in the end.
  for (const name of random.chance(0.5) ? ['sly', 'fair'] : ['sly', 'shady', 'fair'])
    world.market.bidders.push(new Bidder(name, random.pick(['go', 'deno']), name === 'fair'));
  const sealed = JSON.stringify({ value: { method: 'app-password', password: 'password' } });
  storeSecret(accountSecret(OWNER), { id: 'sign-in', attestationKey: 'owner', sealed });
  const keys = {
    namespace: DEFAULTS['namespace'],
    name: 'authorization-keys',
    purpose: 'authorization-keys',
  };
  storeSecret(keys, { sealKey: '', clientKey: '' });
  world.tenants = (random.chance(0.1) ? ['alpha', 'beta'] : ['alpha']).map(createCluster);
  world.quota = random.pick([undefined, undefined, 3]);
  world.services = startServices({
    ...DEFAULTS,
    join: 'all',
    listen: { host: 'service', port: 80 },
    natsUrl: 'nats://nats',
    plcUrl: 'https://plc.test',
    // Its renewals would otherwise be most of a run's steps.
    leaseDurationMs: 300_000,
    bootTimeoutMs: 120_000,
    releaseTimeoutMs: 60_000,
    bidders: world.market.bidders.map(({ did }) => did),
    quotaNodes: world.quota,
  } as unknown as ServiceSettings);
}

function createCluster(name: string): Tenant {
  const { random, hosting } = world;
  const scaling = {
    hold: random.pick(['0s', '10s', '30s']),
    maxNodes: random.between(1, 4),
    maxPricePerHour: random.pick([undefined, 60, 100]),
    nodeLifetime: random.pick(['24h', '24h', '24h', '24h', '5m']),
  };
  note(`${name} has ${JSON.stringify(scaling)}`);
  const cluster = hosting.store.create('clusters', {
    metadata: { namespace: homeNamespace(OWNER), name },
    spec: { id: random.hex(20), account: OWNER, running: true, scaling, grants: [] },
    status: { phase: 'Ready', instance: { id: name, address: `https://${name}` } },
  }) as Cluster;
  storeSecret(accessSecret(refOf(cluster)), { ca: '', cert: '', key: '' });
  return new Tenant(cluster);
}

function storeSecret({ namespace, name, purpose }: any, fields: Record<string, string>): void {
  const data = Object.fromEntries(Object.entries(fields).map(([key, text]) => [key, btoa(text)]));
  world.hosting.store.create('secrets', { metadata: storedMetadata(namespace, name, purpose), data });
}
