import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { authorOf, bindIssuerKey, issuerKeyId, MarketReader, Participant } from '@ebbtide/market';
import { isListening, isPortFree } from '@ebbtide/sockets';
import { calculateJwkThumbprint, type JWK } from 'jose';
import type { Logger } from 'pino';
import { Bidding } from './bidding';
import { chooseDriver } from './choose-driver';
import { isLocal, type Config } from './config';
import { Contracts } from './contracts';
import type { Driver } from './driver';
import { followRequesters } from './following/follow-requesters';
import { Guests } from './guests';
import { Issuer } from './issuer';
import { hasKeys, loadKeys } from './keys';
import { ensurePrograms } from './local-driver';
import { Offering } from './offering';
import { Pushes } from './pushes';
import { serveMarket, type Handlers } from './server';
import { StateLock } from './state-lock';
import { ContractStore } from './store';

const RECONCILE_INTERVAL_MS = 1_000;

interface Parts extends Handlers {
  self: Participant;
  issuerKey: JWK;
  store: ContractStore;
  driver: Driver;
  offering: Offering;
}

export async function start(config: Config, log: Logger): Promise<void> {
  if (isLocal(config)) await ensurePrograms(config);
  new StateLock(config.stateDir).take();
  const parts = await assemble(config, log);
  const { self, contracts, offering } = parts;
  // This comes first, so that a guest that expired while the bidder was down ends even if the rest of the start fails.
  await contracts.reconcile();
  await self.prepare();
  const { url, driver, listen, capacity, largestGuest, lifetimeMs } = config;
  await (url ? checkListener(listen) : bindIssuerKey(self, parts.issuerKey));
  await parts.driver.open();
  await offering.publish();
  if (url) await serveMarket({ ...config, url }, parts, log);
  else {
    const follower = followRequesters(config, parts, log);
    follower.tick();
    setInterval(() => follower.tick(), RECONCILE_INTERVAL_MS);
  }
  setInterval(() => void contracts.reconcile(), RECONCILE_INTERVAL_MS);
  log.info(
    { did: self.did, ...(url && { url, listen }), driver, capacity, largestGuest, lifetimeMs },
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
  const { driver, contracts, offering } = await assemble(config, log);
  const [closed] = await Promise.allSettled([contracts.closeAll()]);
  // The guests and the bridge are removed even if the PDS can't be reached.
  await driver.close();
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
  const clock = new Clock();
  const reader = new MarketReader(new GuardedHttp(config.allowedRanges), config.plcUrl, clock);
  const credentials = { ...config.account, attestationKey: keys.attestation };
  const self = new Participant(reader, credentials, 'bidder_attestation');
  const kid = config.url ? await calculateJwkThumbprint(keys.issuer) : issuerKeyId(keys.issuer);
  const issuer = new Issuer(config, { ...keys.issuer, kid }, reader, store);
  const driver = await chooseDriver(config, { store, issuer, log, clock });
  const guests = new Guests(config, driver, issuer, store, clock);
  const pushes = config.url ? new Pushes(self, log) : undefined;
  return {
    reader,
    self,
    issuerKey: keys.issuer,
    store,
    driver,
    issuer,
    bidding: new Bidding(config, self, guests, pushes, clock),
    contracts: new Contracts(config, self, store, guests, pushes, log, clock),
    offering: new Offering(config, self, log, clock),
  };
}
