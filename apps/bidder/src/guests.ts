import { join } from 'node:path';
import { authorOf, type RecordValue } from '@ebbtide/market';
import { Sandbox } from '@ebbtide/sandbox';
import type { Config } from './config';
import type { Order } from './order';
import type { Contract } from './store';

const SECRETS = '/root/secrets/publicdomainrelay.com/market';

/** The files that the bidder adds to every guest. */
export const GUEST_PATHS = {
  accept: `${SECRETS}/accept.json`,
  login: `${SECRETS}/token`,
  issuerUrl: `${SECRETS}/url`,
};

/** Runs the contracts' guests, with the sandbox driver. */
export class Guests {
  private readonly folder: string;

  constructor(private readonly config: Config) {
    this.folder = join(config.stateDir, 'guests');
  }

  boot(contract: Contract, order: Order, handOver: { records: RecordValue; login: string }): Promise<void> {
    const { bridge, hostAddress, egress, cacheDir } = this.config.sandbox;
    const ours = Object.entries({
      [GUEST_PATHS.accept]: JSON.stringify(handOver.records),
      [GUEST_PATHS.login]: handOver.login,
      [GUEST_PATHS.issuerUrl]: `http://${hostAddress}:${this.config.listen.port}`,
    }).map(([path, content]) => ({ path, content, permissions: '600' }));
    return this.of(contract).boot({
      ...order,
      cloudConfig: { ...order.cloudConfig, write_files: [...order.cloudConfig.write_files, ...ours] },
      network: { bridge, address: contract.address, egress },
      cacheDir,
      notes: {
        bidder: this.config.account.did,
        requester: authorOf(contract.accept),
        role: contract.role,
        accept: contract.accept.uri,
      },
    });
  }

  of({ id }: Contract): Sandbox {
    return new Sandbox(this.folder, id);
  }
}
