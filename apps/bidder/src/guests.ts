import { join } from 'node:path';
import { authorOf, type RecordValue } from '@ebbtide/market';
import { Sandbox } from '@ebbtide/sandbox';
import { findRoom, type Room } from './capacity';
import type { Config } from './config';
import type { GuestNetwork } from './network';
import type { Order } from './order';
import type { Contract, ContractStore } from './store';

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

  constructor(
    private readonly config: Config,
    private readonly network: GuestNetwork,
    private readonly store: ContractStore,
  ) {
    this.folder = join(config.stateDir, 'guests');
  }

  roomFor(order: Order): Room {
    const held = this.store.all().map((contract) => {
      const { cpus = 0, memoryMiB = 0 } = contract.size ?? this.of(contract).running() ?? {};
      return { address: contract.address, cpus, memoryMiB };
    });
    return findRoom(order, held, this.config.capacity, this.network.guestAddresses);
  }

  boot(contract: Contract, order: Order, handOver: { records: RecordValue; login: string }): Promise<void> {
    const { egress, cacheDir } = this.config.sandbox;
    const { bridge, issuer } = this.network;
    const ours = Object.entries({
      [GUEST_PATHS.accept]: JSON.stringify(handOver.records),
      [GUEST_PATHS.login]: handOver.login,
      [GUEST_PATHS.issuerUrl]: `http://${issuer.host}:${issuer.port}`,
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

  /** Also those that no contract names. */
  async endAll(): Promise<void> {
    await Promise.all(Sandbox.all(this.folder).map((guest) => guest.end()));
  }

  of({ id }: Contract): Sandbox {
    return new Sandbox(this.folder, id);
  }
}
