import { join } from 'node:path';
import type { Clock } from '@ebbtide/clock';
import { listFolder } from '@ebbtide/files';
import type { Logger } from 'pino';
import type { Cloud } from './cloud/cloud';
import { CloudDriver } from './cloud/cloud-driver';
import { DigitalOcean } from './cloud/digitalocean';
import { Ledger } from './cloud/ledger';
import { isLocal, type CloudConfig, type Config } from './config';
import type { Driver } from './driver';
import type { Issuer } from './issuer';
import { LocalDriver } from './local-driver';
import { GuestNetwork } from './network';
import { serveGuests } from './server';
import type { ContractStore } from './store';

interface Parts {
  store: ContractStore;
  issuer: Issuer;
  log: Logger;
  clock: Clock;
}

/** The driver that the settings name. It refuses a state folder with guests that this driver could not end. */
export async function chooseDriver(config: Config, { store, issuer, log, clock }: Parts): Promise<Driver> {
  const { stateDir } = config;
  const ledger = new Ledger(stateDir);
  if (isLocal(config)) {
    if (ledger.all().length > 0) throw otherDriverError(stateDir, 'in a cloud, which are billed');
    const network = await GuestNetwork.plan(config);
    return new LocalDriver(config, network, (address) => serveGuests(address, issuer, log), log);
  }
  if (listFolder(join(stateDir, 'guests')).length > 0) throw otherDriverError(stateDir, 'on this machine');
  const { maxDroplets, maxPricePerHour, bootTimeoutMs } = config.digitalocean;
  return new CloudDriver({
    cloud: cloudOf(config, clock),
    limits: { machines: maxDroplets, pricePerHour: maxPricePerHour, bootTimeoutMs },
    capacity: config.capacity,
    hasContract: (id) => store.get(id) !== undefined,
    ledger,
    log,
    clock,
  });
}

export function cloudOf({ digitalocean, account, allowedRanges }: CloudConfig, clock: Clock): Cloud {
  return new DigitalOcean(digitalocean, account.did, allowedRanges, clock);
}

function otherDriverError(stateDir: string, where: string): Error {
  return new Error(
    `${stateDir} has guests ${where}. Run \`ebb bidder stop\` with the earlier settings before you change the driver.`,
  );
}
