import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { authorOf, MarketReader, Participant } from '@ebbtide/market';
import { missingPackages } from '@ebbtide/sandbox';
import { isListening, isPortFree } from '@ebbtide/sockets';
import { ensureQemu } from '@ebbtide/toolchain';
import type { Logger } from 'pino';
import { Bidding } from './bidding';
import type { Config } from './config';
import { Contracts } from './contracts';
import type { Driver, Site } from './driver';
import { Guests } from './guests';
import { Issuer } from './issuer';
import { hasKeys, loadKeys } from './keys';
import { GuestNetwork } from './network';
import { Offering } from './offering';
import { Pushes } from './pushes';
import { QemuDriver } from './qemu-driver';
import { SandboxDriver } from './sandbox-driver';
import { serveGuests, serveMarket } from './server';
import { StateLock } from './state-lock';
import { ContractStore } from './store';

const RECONCILE_INTERVAL_MS = 1_000;

interface Parts {
  reader: MarketReader;
  self: Participant;
  network: GuestNetwork;
  guests: Guests;
  issuer: Issuer;
  bidding: Bidding;
  contracts: Contracts;
  offering: Offering;
}

export async function start(config: Config, log: Logger): Promise<void> {
  await ensurePrograms(config);
  new StateLock(config.stateDir).take();
  const parts = await assemble(config, log);
  const { self, network, guests, issuer, contracts, offering } = parts;
  // This comes first, so that a guest that expired while the bidder was down ends even if the rest of the start fails.
  await contracts.reconcile();
  await self.prepare();
  await checkListener(config.listen);
  await network.open();
  await serveGuests(network.issuer, issuer, log);
  guests.bootWith(await openDriver(config, { guestsDir: guests.folder, issuer: network.issuer }, log));
  await offering.publish();
  await serveMarket(config, parts, log);
  setInterval(() => void contracts.reconcile(), RECONCILE_INTERVAL_MS);
  const { url, driver, listen: address, capacity, largestGuest, lifetimeMs } = config;
  log.info(
    {
      did: self.did,
      url,
      driver,
      listen: address,
      bridge: network.bridge,
      capacity,
      largestGuest,
      lifetimeMs,
    },
    'Started',
  );
}

/**
 * Shuts the provider down permanently: ends the running bidder and its guests, and withdraws its offering. Safe to
 * repeat.
 */
export async function stop(config: Config, log: Logger): Promise<void> {
  if (!hasKeys(config.stateDir))
    throw new Error(
      `No bidder has run in ${config.stateDir}. Give the file and flags that it was started with.`,
    );
  await new StateLock(config.stateDir).takeOver();
  const { network, guests, contracts, offering } = await assemble(config, log);
  const [closed] = await Promise.allSettled([contracts.closeAll()]);
  // The guests and the bridge are removed even if the PDS can't be reached.
  await guests.endAll();
  await network.close();
  try {
    if (closed.status === 'rejected') throw closed.reason;
    await offering.withdraw();
  } catch (cause) {
    throw new Error(
      `Its guests are ended, but the market has not been told, so run this again. ${(cause as Error).message}`,
      { cause },
    );
  }
  log.info('Stopped: no guest is left, and the offering is withdrawn');
}

async function ensurePrograms(config: Config): Promise<void> {
  if (config.driver === 'qemu') return ensureQemu();
  const missing = missingPackages(config.sandbox.egress);
  if (missing.length > 0) throw new Error(`Install these packages first: ${missing.join(', ')}.`);
}

async function openDriver(config: Config, site: Site, log: Logger): Promise<Driver> {
  switch (config.driver) {
    case 'sandbox':
      return new SandboxDriver(config.sandbox, site);
    case 'qemu':
      return QemuDriver.open({ settings: config.qemu, site, url: config.url, log });
  }
}

/**
 * The port opens last, because an open port signals readiness. This early check avoids publishing an offering if
 * listening is sure to fail.
 */
async function checkListener({ host, port }: Config['listen']): Promise<void> {
  if (!(await isPortFree(0, host)))
    throw new Error(`Can't listen on ${host}: it is not an address of this machine.`);
  if (await isListening({ host, port }))
    throw new Error(`Can't listen on ${host}:${port}: another program uses it.`);
}

async function assemble(config: Config, log: Logger): Promise<Parts> {
  const store = new ContractStore(config.stateDir);
  const other = store
    .all()
    .map(({ accept }) => authorOf(accept.value.bid))
    .find((did) => did !== config.account.did);
  if (other) throw new Error(`${config.stateDir} holds contracts of another account, ${other}.`);
  const keys = await loadKeys(config.stateDir);
  const reader = new MarketReader(new GuardedHttp(config.allowedRanges), config.plcUrl);
  const self = new Participant(
    reader,
    { ...config.account, attestationKey: keys.attestation },
    'bidder_attestation',
  );
  const network = await GuestNetwork.plan(config);
  const clock = new Clock();
  const guests = new Guests(config, network, store, clock);
  const pushes = new Pushes(self, log);
  return {
    reader,
    self,
    network,
    guests,
    issuer: await Issuer.create(config, keys.issuer, reader, store),
    bidding: new Bidding(config, reader, self, guests, pushes, clock),
    contracts: new Contracts(config, reader, self, store, guests, pushes, log, clock),
    offering: new Offering(config, reader, self, log, clock),
  };
}
