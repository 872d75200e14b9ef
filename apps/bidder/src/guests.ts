import { join } from 'node:path';
import type { Clock } from '@ebbtide/clock';
import { authorOf, type RecordValue, type ValueOf, type Vms } from '@ebbtide/market';
import { findGuest, findGuests } from '@ebbtide/qemu';
import type { Guest } from '@ebbtide/sandbox';
import { allocateAddress, type Allocation } from './capacity';
import type { Config } from './config';
import type { Driver } from './driver';
import type { GuestNetwork } from './network';
import { readOrder, type Order } from './order';
import type { Contract, ContractStore } from './store';

const SECRETS = '/root/secrets/publicdomainrelay.com/market';

/** The files that the bidder adds to every guest. */
export const GUEST_PATHS = {
  accept: `${SECRETS}/accept.json`,
  login: `${SECRETS}/token`,
  issuerUrl: `${SECRETS}/url`,
};

/** Runs the contracts' guests. It also checks and ends guests that an earlier run booted with another driver. */
export class Guests {
  readonly folder: string;
  private driver: Driver | undefined;

  constructor(
    private readonly config: Config,
    private readonly network: GuestNetwork,
    private readonly store: ContractStore,
    private readonly clock: Clock,
  ) {
    this.folder = join(config.stateDir, 'guests');
  }

  /**
   * The driver is set late, because opening it can take minutes or fail, and that must not keep existing guests from
   * ending.
   */
  bootWith(driver: Driver): void {
    this.driver = driver;
  }

  /** The guest that a `compute.vm` asks for, or the reason why this bidder will never run it. */
  orderOf(vm: ValueOf<typeof Vms>): Order | { unservable: string } {
    const order = readOrder(vm, this.config, this.clock.now());
    const unservable = 'unservable' in order ? undefined : this.openDriver().whyUnsupported(order);
    return unservable === undefined ? order : { unservable };
  }

  allocate(order: Order): Allocation {
    const held = this.store.all().map(({ address, size }) => ({ address, ...size }));
    return allocateAddress(order, held, this.config.capacity, this.network.guestAddresses);
  }

  boot(
    contract: Contract,
    order: Order,
    credentials: { records: RecordValue; login: string },
  ): Promise<void> {
    const { bridge, issuer } = this.network;
    return this.openDriver().boot({
      id: contract.id,
      order,
      files: {
        [GUEST_PATHS.accept]: JSON.stringify(credentials.records),
        [GUEST_PATHS.login]: credentials.login,
        [GUEST_PATHS.issuerUrl]: `http://${issuer.host}:${issuer.port}`,
      },
      bridge,
      address: contract.address,
      notes: {
        bidder: this.config.account.did,
        requester: authorOf(contract.accept),
        role: contract.role,
        accept: contract.accept.uri,
      },
    });
  }

  /** Ends every guest, including any that has no contract. */
  async endAll(): Promise<void> {
    await Promise.all(findGuests(this.folder).map((guest) => guest.end()));
  }

  of({ id }: Contract): Guest {
    return findGuest(this.folder, id);
  }

  private openDriver(): Driver {
    if (!this.driver) throw new Error('The bidder is still starting.');
    return this.driver;
  }
}
