import { createHash, randomBytes } from 'node:crypto';
import { KeyedMutex } from '@ebbtide/concurrency';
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
  sameRef,
  SubmitEvent,
  VmDeletes,
  XrpcError,
  type Endpoint,
  type MarketReader,
  type Participant,
  type Ref,
  type Stored,
} from '@ebbtide/market';
import type { Logger } from 'pino';
import type { Config } from './config';
import { readAccepted, writeOnNetwork, writeReceipt, writeTermination } from './contract-records';
import type { Guests } from './guests';
import { hashOfLogin } from './issuer';
import type { Pushes } from './pushes';
import type { Contract, ContractStore } from './store';

/** Carries each contract from its accept to its end. Every call is safe to repeat. */
export class Contracts {
  private readonly turns = new KeyedMutex();

  constructor(
    private readonly config: Config,
    private readonly reader: MarketReader,
    private readonly self: Participant,
    private readonly store: ContractStore,
    private readonly guests: Guests,
    private readonly pushes: Pushes,
    private readonly log: Logger,
  ) {}

  /** Boots the guest, once, and returns the receipt. */
  accept(acceptRef: Ref, dialect: Endpoint['dialect']): Promise<Ref> {
    const id = this.idOf(acceptRef);
    return this.turns.run(id, async () => {
      const known = this.store.get(id);
      if (known) return this.receiptOf(known);
      // A contract that is over has left only its receipt.
      const past = await this.reader.find(this.self.did, Receipts, receiptKey(acceptRef));
      return past ?? this.open(id, await this.reader.followSigned(acceptRef, Accepts, dialect), dialect);
    });
  }

  hasOneWith(requester: string): boolean {
    return this.store.all().some(({ accept }) => authorOf(accept) === requester);
  }

  /** Acts on a requester's event. When a release is answered, its guest is gone. */
  async take(eventRef: Ref, dialect: Endpoint['dialect']): Promise<void> {
    const { value: event } = await this.reader.followSigned(eventRef, Events, dialect);
    if (parseAtUri(event.payload.uri).nsid !== NSID.vmDelete) return;
    if (authorOf(event.receipt) !== this.self.did)
      throw new Invalid("The event names another bidder's receipt.");
    const { accept } = (await this.reader.follow(event.receipt, Receipts)).value;
    if (authorOf(accept) !== authorOf(eventRef) || authorOf(event.payload) !== authorOf(eventRef)) {
      throw new XrpcError(403, 'Forbidden', "Only the accept's author may release a guest.");
    }
    const request = await this.reader.follow(event.payload, VmDeletes);
    // Deno signs only the event, which names the request by its CID.
    if (dialect === 'go') await this.reader.verified(request);
    const id = this.idOf(accept);
    await this.turns.run(id, () => this.close(id, 'deleted_on_request', plainRef(request)));
  }

  /** Ends the guests that expired, reports those that died or came up, and finishes what a failure cut short. */
  async tend(): Promise<void> {
    const idle = this.store.all().filter(({ id }) => !this.turns.isBusy(id));
    await Promise.all(
      idle.map((contract) =>
        this.turns
          .run(contract.id, () => this.advance(contract))
          .catch((error: Error) =>
            this.log.warn(
              { guest: contract.id, error: error.message },
              'Tending a contract failed and will be repeated',
            ),
          ),
      ),
    );
  }

  /** For a provider who stops. Every contract is tried, and then the first failure is thrown. */
  async closeAll(): Promise<void> {
    const closings = this.store
      .all()
      .map(({ id }) => this.turns.run(id, () => this.close(id, 'deleted_on_request')));
    await Promise.allSettled(closings);
    await Promise.all(closings);
  }

  private async advance(contract: Contract): Promise<void> {
    const { id, expiresAt, end } = contract;
    if (end) return this.close(id, end.reason);
    if (expiresAt && Date.parse(expiresAt) <= Date.now()) return this.close(id, 'expired');
    if (!this.guests.of(contract).running()) return this.close(id, 'vmm_exited');
    if (contract.announced) return;
    const event = await writeOnNetwork(this.self, await this.receiptOf(contract), contract.address);
    contract.announced = true;
    this.store.save(contract);
    this.push(contract, event);
  }

  private async open(id: string, accept: Contract['accept'], dialect: Endpoint['dialect']): Promise<Ref> {
    const records = await readAccepted(this.reader, this.self.did, accept);
    const order = this.guests.orderOf(records.vm.value);
    if ('unservable' in order) throw new Invalid(order.unservable);
    // A signature does not cover the record's key, so a copy of an accept would pass as a new one.
    if (this.store.all().some((other) => sameRef(other.accept.value.bid, accept.value.bid)))
      throw new Invalid('The bid has been accepted already.');
    // Nothing is awaited from here until the contract is saved, so two accepts can't take the same room.
    const room = this.guests.roomFor(order);
    if ('full' in room)
      throw new XrpcError(409, 'CapacityExceeded', `The bidder can't take it: ${room.full}.`);
    const login = randomBytes(32).toString('hex');
    const contract = {
      id,
      accept,
      vm: plainRef(records.vm),
      role: records.vm.value.role,
      address: room.address,
      size: { cpus: order.cpus, memoryMiB: order.memoryMiB },
      expiresAt: order.expiresAt,
      dialect,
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
      const died = reason === 'vmm_exited';
      this.log.info({ guest: id, reason, console: died ? guest.console() : undefined }, 'Ending a guest');
    }
    await guest.end();
    const event = await writeTermination(this.self, await this.receiptOf(contract), contract.end);
    this.store.remove(contract);
    this.push(contract, event);
  }

  private push({ accept, dialect = 'go' }: Contract, event: Stored<unknown>): void {
    this.pushes.send(SubmitEvent, event, { did: authorOf(accept), url: accept.value.submitEvent, dialect });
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
