import type { Logger } from 'pino';
import type { Config } from '../config';
import { RequesterAllowlist } from '../requester-allowlist';
import type { Handlers } from '../server';
import type { ContractStore } from '../store';
import { Follower } from './follower';
import { OpenBids } from './open-bids';
import { RecordTasks } from './record-tasks';

/** Serves the market through records alone, with the handlers that otherwise answer its calls. */
export function followRequesters(
  config: Config,
  { reader, bidding, contracts, store }: Omit<Handlers, 'issuer'> & { store: ContractStore },
  log: Logger,
): Follower {
  const { clock } = reader;
  const tasks = new RecordTasks({
    did: config.account.did,
    bidding,
    contracts,
    allowlist: new RequesterAllowlist(config, reader),
    openBids: new OpenBids(config.capacity.guests, store, clock),
    store,
    log,
    clock,
  });
  return new Follower(config, reader, store, tasks, log);
}
