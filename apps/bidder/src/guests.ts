import type { Clock } from '@ebbtide/clock';
import { authorOf, type RecordValue, type ValueOf, type Vms } from '@ebbtide/market';
import type { Allocation } from './capacity';
import type { Config } from './config';
import type { Driver, GuestStatus } from './driver';
import type { Issuer } from './issuer';
import { readOrder, type Order } from './order';
import type { Contract, ContractStore } from './store';

const SECRETS = '/root/secrets/publicdomainrelay.com/market';

/** The files that the bidder adds to a guest. */
export const GUEST_PATHS = {
  accept: `${SECRETS}/accept.json`,
  login: `${SECRETS}/token`,
  issuerUrl: `${SECRETS}/url`,
};

/** Turns contracts into calls of the driver, and gives each guest its way to a workload token. */
export class Guests {
  constructor(
    private readonly config: Config,
    private readonly driver: Driver,
    private readonly issuer: Pick<Issuer, 'preissue'>,
    private readonly store: ContractStore,
    private readonly clock: Clock,
  ) {}

  /** The `to_issue` of a bid's configuration, which tells a guest how to get a token. */
  get tokenMethod(): string {
    return this.driver.issuerUrl === undefined ? 'preissued-token' : 'exchange-custom-droplet-oidc-poc';
  }

  /** The guest that a `compute.vm` asks for, or the reason why this bidder will never run it. */
  orderOf(vm: ValueOf<typeof Vms>): Order | { unservable: string } {
    const order = readOrder(vm, this.config, this.clock.now());
    const unservable = 'unservable' in order ? undefined : this.driver.whyUnsupported(order);
    return unservable === undefined ? order : { unservable };
  }

  allocate(order: Order): Allocation {
    return this.driver.allocate(order, this.store.all());
  }

  /** Resolves to the reason if there is no room after all. */
  async reserve({ id }: Pick<Contract, 'id'>, order: Order): Promise<string | undefined> {
    return this.driver.reserve?.(id, order);
  }

  boot(
    contract: Contract,
    order: Order,
    { records, login }: { records: RecordValue & { vm: { value: RecordValue } }; login: string },
  ): Promise<void> {
    const { issuerUrl } = this.driver;
    return this.driver.boot({
      id: contract.id,
      order,
      address: contract.address,
      files: async () => ({
        [GUEST_PATHS.accept]: JSON.stringify(records),
        ...(issuerUrl === undefined
          ? await this.preissuedFiles(contract, records.vm.value)
          : { [GUEST_PATHS.login]: login, [GUEST_PATHS.issuerUrl]: issuerUrl }),
      }),
      notes: {
        bidder: this.config.account.did,
        requester: authorOf(contract.accept),
        role: contract.role,
        accept: contract.accept.uri,
      },
    });
  }

  status({ id }: Contract): GuestStatus {
    return this.driver.status(id);
  }

  end({ id }: Pick<Contract, 'id'>): Promise<void> {
    return this.driver.end(id);
  }

  /**
   * Any process on a cloud's machine can read its user data for as long as the machine exists. So it never gets the
   * login, which is good for many tokens, and it gets a token only if its requester says that a token works once.
   */
  private async preissuedFiles(contract: Contract, vm: RecordValue): Promise<Record<string, string>> {
    return vm['singleUseToken'] === true ? { [GUEST_PATHS.login]: await this.issuer.preissue(contract) } : {};
  }
}
