import { join } from 'node:path';
import { authorOf, type RecordValue, type ValueOf, type Vms } from '@ebbtide/market';
import { findGuest, findGuests } from '@ebbtide/qemu';
import type { Guest } from '@ebbtide/sandbox';
import { findRoom, type Room } from './capacity';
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

/** Runs the contracts' guests. Those that another driver booted, in an earlier run, are watched and ended too. */
export class Guests {
  readonly folder: string;
  private driver: Driver | undefined;

  constructor(
    private readonly config: Config,
    private readonly network: GuestNetwork,
    private readonly store: ContractStore,
  ) {
    this.folder = join(config.stateDir, 'guests');
  }

  /** Only new guests need a driver. Opening one can take minutes, or fail, and must not keep others from ending. */
  bootWith(driver: Driver): void {
    this.driver = driver;
  }

  /** The guest that a `compute.vm` asks for, or the reason why this bidder will never run it. */
  orderOf(vm: ValueOf<typeof Vms>): Order | { unservable: string } {
    const order = readOrder(vm, this.config, Date.now());
    const unservable = 'unservable' in order ? undefined : this.openDriver().refusalOf(order);
    return unservable === undefined ? order : { unservable };
  }

  roomFor(order: Order): Room {
    const held = this.store.all().map((contract) => {
      const { cpus = 0, memoryMiB = 0 } = contract.size ?? this.of(contract).running() ?? {};
      return { address: contract.address, cpus, memoryMiB };
    });
    return findRoom(order, held, this.config.capacity, this.network.guestAddresses);
  }

  boot(contract: Contract, order: Order, handOver: { records: RecordValue; login: string }): Promise<void> {
    const { bridge, issuer } = this.network;
    return this.openDriver().boot({
      id: contract.id,
      order,
      files: {
        [GUEST_PATHS.accept]: JSON.stringify(handOver.records),
        [GUEST_PATHS.login]: handOver.login,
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

  /** Also those that no contract names. */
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
