import { GuardedHttp } from '@ebbtide/guarded-http';
import { MarketReader, Participant } from '@ebbtide/market';
import { pino } from 'pino';
import { Bidding } from './bidding';
import { loadConfig } from './config';
import { Contracts } from './contracts';
import { Guests } from './guests';
import { Issuer } from './issuer';
import { loadKeys } from './keys';
import { advertise } from './offering';
import { serveGuests, serveMarket } from './server';
import { ContractStore } from './store';

async function main(configFile: string | undefined): Promise<void> {
  if (!configFile) throw new Error('Give the path of a configuration file.');
  const config = loadConfig(configFile);
  if (process.getuid?.() !== 0)
    throw new Error('It needs root, to make namespaces, mounts and cgroups for its guests.');
  const log = pino({ base: { service: 'bidder' } });
  const keys = await loadKeys(config.stateDir);
  const reader = new MarketReader(new GuardedHttp(config.allowedRanges), config.plcUrl);
  const self = new Participant(
    reader,
    { ...config.account, attestationKey: keys.attestation },
    'bidder_attestation',
  );
  const store = new ContractStore(config.stateDir);
  const guests = new Guests(config);
  const issuer = await Issuer.create(config, keys.issuer, reader, store);
  const bidding = new Bidding(config, reader, self, store, log);
  const contracts = new Contracts(config, reader, self, store, guests, log);

  await self.prepare();
  await advertise(config, self, log);
  await serveGuests(config, issuer, log);
  await serveMarket(config, { reader, bidding, contracts, issuer }, log);
  contracts.tend();
  log.info({ did: self.did }, 'Started');
}

// Guests and contracts outlive us. A handler only keeps the exit from splitting a step.
process.on('SIGTERM', () => process.exit(0));
await main(process.argv[2]).catch((error: Error) => {
  process.stderr.write(`The bidder can't start. ${error.message}\n`);
  process.exit(1);
});
