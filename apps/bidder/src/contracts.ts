import { createHash, randomBytes } from 'node:crypto';
import { Turns } from '@ebbtide/host';
import {
  Accepts,
  authorOf,
  Events,
  Invalid,
  NSID,
  parseAtUri,
  plainRef,
  receiptKey,
  Receipts,
  SubmitEvent,
  VmDeletes,
  XrpcError,
  type MarketReader,
  type Participant,
  type Ref,
} from '@ebbtide/market';
import type { Logger } from 'pino';
import type { Config } from './config';
import { readAccepted, writeReceipt, writeTermination } from './contract-records';
import type { Guests } from './guests';
import { hashOfLogin } from './issuer';
import { readOrder } from './order';
import type { Contract, ContractStore } from './store';

const TEND_INTERVAL_MS = 1_000;

/** Carries each contract from its accept to its end. Every call is safe to repeat. */
export class Contracts {
  private readonly turns = new Turns();

  constructor(
    private readonly config: Config,
    private readonly reader: MarketReader,
    private readonly self: Participant,
    private readonly store: ContractStore,
    private readonly guests: Guests,
    private readonly log: Logger,
  ) {}

  /** Boots the guest, once, and returns the receipt. */
  accept(acceptRef: Ref): Promise<Ref> {
    const id = this.idOf(acceptRef);
    return this.turns.take(id, async () => {
      const known = this.store.get(id);
      if (known) return this.receiptOf(known);
      // A contract that is over has left only its receipt.
      const past = await this.reader.find(this.self.did, Receipts, receiptKey(acceptRef));
      return past ?? this.open(id, await this.reader.followSigned(acceptRef, Accepts));
    });
  }

  /** Acts on a requester's event. When a release is answered, its guest is gone. */
  async take(eventRef: Ref): Promise<void> {
    const { value: event } = await this.reader.followSigned(eventRef, Events);
    if (parseAtUri(event.payload.uri).nsid !== NSID.vmDelete) return;
    if (authorOf(event.receipt) !== this.self.did)
      throw new Invalid("The event names another bidder's receipt.");
    const { accept } = (await this.reader.follow(event.receipt, Receipts)).value;
    if (authorOf(accept) !== authorOf(eventRef) || authorOf(event.payload) !== authorOf(eventRef)) {
      throw new XrpcError(403, 'Forbidden', "Only the accept's author may release a guest.");
    }
    const request = plainRef(await this.reader.followSigned(event.payload, VmDeletes));
    const id = this.idOf(accept);
    await this.turns.take(id, () => this.close(id, 'deleted_on_request', request));
  }

  /** From now on, notices guests that died, and finishes endings that a failure cut short. */
  tend(): void {
    setInterval(() => {
      for (const contract of this.store.all()) {
        if (this.turns.isBusy(contract.id) || (!contract.end && this.guests.of(contract).running())) continue;
        this.turns
          .take(contract.id, () => this.close(contract.id, 'vmm_exited'))
          .catch((error: Error) =>
            this.log.warn(
              { guest: contract.id, error: error.message },
              'Ending a contract failed and will be repeated',
            ),
          );
      }
    }, TEND_INTERVAL_MS);
  }

  private async open(id: string, accept: Contract['accept']): Promise<Ref> {
    const records = await readAccepted(this.reader, this.self.did, accept);
    const order = readOrder(records.vm.value, this.config.largestGuest);
    if ('unservable' in order) throw new Invalid(order.unservable);
    const address = this.store.freeAddress(this.config.sandbox);
    if (!address) throw new XrpcError(409, 'CapacityExceeded', 'The bidder is full.');
    const login = randomBytes(32).toString('hex');
    const contract = {
      id,
      accept,
      vm: plainRef(records.vm),
      role: records.vm.value.role,
      address,
      loginHash: hashOfLogin(login),
    };
    this.store.save(contract);
    // A guest that fails to boot is found dead by `tend`, and reported like any other.
    await this.guests.boot(contract, order, { records, login }).then(
      () => this.log.info({ guest: id, accept: accept.uri }, 'Booted a guest'),
      (error: Error) => {
        this.log.error({ guest: id, error: error.message }, 'A guest failed to boot');
        return this.guests.of(contract).end();
      },
    );
    return this.receiptOf(contract);
  }

  private async close(id: string, reason: string, request?: Ref): Promise<void> {
    const contract = this.store.get(id);
    if (!contract) return;
    const guest = this.guests.of(contract);
    if (!contract.end) {
      contract.end = { reason, observedAt: new Date().toISOString(), request };
      this.store.save(contract);
      this.log.info({ guest: id, reason, console: request ? undefined : guest.console() }, 'Ending a guest');
    }
    await guest.end();
    const { uri, cid, value } = await writeTermination(
      this.self,
      await this.receiptOf(contract),
      contract.end,
    );
    this.store.remove(contract);
    const url = contract.accept.value.submitEvent;
    if (!url) return;
    this.self
      .call(authorOf(contract.accept), { url, dialect: 'go' }, SubmitEvent, { uri, cid, record: value })
      .catch((error: Error) =>
        this.log.warn({ event: uri, error: error.message }, 'An event could not be pushed'),
      );
  }

  private async receiptOf(contract: Contract): Promise<Ref> {
    if (!contract.receipt) {
      contract.receipt = plainRef(await writeReceipt(this.self, contract, this.config.url));
      this.store.save(contract);
    }
    return contract.receipt;
  }

  private idOf({ uri, cid }: Ref): string {
    return createHash('sha256').update(`${this.self.did} ${uri} ${cid}`).digest('hex').slice(0, 12);
  }
}
