import { createHash, randomBytes } from 'node:crypto';
import type { Clock } from '@ebbtide/clock';
import { allOf, backoffMs, KeyedMutex, retrying } from '@ebbtide/concurrency';
import {
  Accepts,
  authorOf,
  eventKeys,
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
  type Participant,
  type Ref,
  type Stored,
} from '@ebbtide/market';
import type { Logger } from 'pino';
import type { Config } from './config';
import { readAccepted, writeEvent, writeReceipt } from './contract-records';
import type { Guests } from './guests';
import { hashOfLogin } from './issuer';
import type { Pushes } from './pushes';
import type { Contract, ContractStore } from './store';

const RECEIPT_ATTEMPTS = 5;

/** Manages each contract from its accept until its guest has ended. Every method is safe to repeat. */
export class Contracts {
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly config: Config,
    private readonly self: Participant,
    private readonly store: ContractStore,
    private readonly guests: Guests,
    private readonly pushes: Pushes | undefined,
    private readonly log: Logger,
    private readonly clock: Clock,
  ) {}

  /** Boots the guest, once, and returns the receipt. */
  accept(acceptRef: Ref, dialect: Endpoint['dialect']): Promise<Ref> {
    const id = this.idOf(acceptRef);
    return this.mutex.run(id, async () => {
      const known = this.store.get(id);
      if (known) return this.receiptOf(known);
      // If the contract has already ended, only its receipt is left. Return that, and boot nothing.
      const past = await this.self.reader.find(this.self.did, Receipts, receiptKey(acceptRef));
      return past ?? this.open(id, await this.self.reader.followSigned(acceptRef, Accepts, dialect), dialect);
    });
  }

  hasContractWith(requester: string): boolean {
    return this.store.all().some(({ accept }) => authorOf(accept) === requester);
  }

  /** Handles a requester's event. For a release, it resolves only after the guest has ended. */
  async handleEvent(eventRef: Ref, dialect: Endpoint['dialect']): Promise<void> {
    const { value: event } = await this.self.reader.followSigned(eventRef, Events, dialect);
    if (parseAtUri(event.payload.uri).nsid !== NSID.vmDelete) return;
    if (authorOf(event.receipt) !== this.self.did)
      throw new Invalid("The event names another bidder's receipt.");
    const { accept } = (await this.self.reader.follow(event.receipt, Receipts)).value;
    if (authorOf(accept) !== authorOf(eventRef) || authorOf(event.payload) !== authorOf(eventRef)) {
      throw new XrpcError(403, 'Forbidden', "Only the accept's author may release a guest.");
    }
    const request = await this.self.reader.follow(event.payload, VmDeletes);
    // In the protocol's Deno dialect only the event is signed, and it identifies the request by its content hash (CID).
    if (dialect === 'go') await this.self.reader.verified(request);
    const id = this.idOf(accept);
    await this.mutex.run(id, () =>
      this.config.url || this.store.get(id)
        ? this.close(id, 'deleted_on_request', { request: plainRef(request) })
        : this.confirmEnded(id, event.receipt, plainRef(request)),
    );
  }

  /** Ends expired guests, reports guests that died or started, and finishes any step that a failure interrupted. */
  async reconcile(): Promise<void> {
    const idle = this.store.all().filter(({ id }) => !this.mutex.isBusy(id));
    await Promise.all(
      idle.map((contract) =>
        this.mutex
          .run(contract.id, () => this.advance(contract))
          .catch((error: Error) =>
            this.log.warn(
              { guest: contract.id, error: error.message },
              'Reconciling a contract failed and will be retried',
            ),
          ),
      ),
    );
  }

  /** Ends every contract, for `ebb bidder stop`. All are tried before the first failure is thrown. */
  async closeAll(): Promise<void> {
    const ids = this.store.all().map(({ id }) => id);
    await allOf(ids.map((id) => this.mutex.run(id, () => this.close(id, 'deleted_on_request'))));
  }

  private async advance(contract: Contract): Promise<void> {
    const { id, expiresAt, end } = contract;
    if (end) return this.close(id, end.reason);
    if (Date.parse(expiresAt) <= this.clock.now()) return this.close(id, 'expired');
    const status = this.guests.status(contract);
    if (status.phase === 'ended') return this.close(id, status.reason, status);
    if (status.phase === 'starting' || contract.announced) return;
    contract.address = status.address ?? contract.address;
    const event = await writeEvent(this.self, await this.receiptOf(contract), contract);
    contract.announced = true;
    this.store.save(contract);
    this.push(contract, event);
  }

  private async open(id: string, accept: Contract['accept'], dialect: Endpoint['dialect']): Promise<Ref> {
    const records = await readAccepted(this.self.reader, this.self.did, accept, this.clock.now());
    const order = this.guests.orderOf(records.vm.value);
    if ('unservable' in order) throw new Invalid(order.unservable);
    // A signature does not cover the record's key, so a copy of an accept would pass as a new one.
    if (this.store.all().some((other) => sameRef(other.accept.value.bid, accept.value.bid)))
      throw new Invalid('The bid has been accepted already.');
    // Nothing is awaited from here until the contract is saved, so two accepts can't take the same capacity.
    const allocation = this.guests.allocate(order);
    if ('full' in allocation) throw capacityExceeded(allocation.full);
    const login = randomBytes(32).toString('hex');
    const contract = {
      id,
      accept,
      vm: plainRef(records.vm),
      role: records.vm.value.role,
      address: allocation.address,
      size: { cpus: order.cpus, memoryMiB: order.memoryMiB },
      expiresAt: order.expiresAt,
      dialect,
      loginHash: hashOfLogin(login),
    };
    this.store.save(contract);
    const full = await this.guests.reserve(contract, order);
    if (full !== undefined) {
      await this.guests.end(contract);
      this.store.remove(id);
      throw capacityExceeded(full);
    }
    // A requester that gets no answer to a call learns of a guest only from its receipt, so none runs without one.
    if (!this.config.url) await this.requireReceipt(contract);
    // If the guest fails to boot, `reconcile` finds it not running and reports its end as usual.
    await this.guests.boot(contract, order, { records, login }).then(
      () => this.log.info({ guest: id, accept: accept.uri }, 'Booted a guest'),
      (error: Error) => {
        this.log.error({ guest: id, error: error.message }, 'A guest failed to boot');
        return this.guests.end(contract);
      },
    );
    return this.receiptOf(contract);
  }

  private async close(
    id: string,
    reason: string,
    { request, message, detail }: { request?: Ref; message?: string; detail?: string } = {},
  ): Promise<void> {
    const contract = this.store.get(id);
    if (!contract) return;
    if (!contract.end) {
      contract.end = { reason, message, observedAt: this.clock.timestamp(), request };
      this.store.save(contract);
      this.log.info({ guest: id, reason, message, detail }, 'Ending a guest');
    }
    await this.guests.end(contract);
    const event = await writeEvent(this.self, await this.receiptOf(contract), contract);
    this.store.remove(contract.id);
    this.push(contract, event);
  }

  private async requireReceipt(contract: Contract): Promise<void> {
    await retrying(
      () => this.receiptOf(contract),
      (_, failures) => failures < RECEIPT_ATTEMPTS && backoffMs(failures, 250, 2_000),
    ).catch(async (error: Error) => {
      const message = "The guest was not started, because the bidder's PDS did not take the receipt.";
      await this.close(contract.id, 'vmm_exited', { message, detail: error.message });
      throw error;
    });
  }

  /**
   * Without calls, only `vm.terminated` confirms a release. It is missing for a contract that the bidder no longer
   * knows if its state folder was lost.
   */
  private async confirmEnded(id: string, receipt: Ref, request: Ref): Promise<void> {
    if (await this.self.reader.find(this.self.did, Events, eventKeys('terminated', receipt.uri).event))
      return;
    await this.guests.end({ id });
    const end = { reason: 'deleted_on_request', observedAt: this.clock.timestamp(), request };
    await writeEvent(this.self, receipt, { end });
    this.log.warn({ guest: id }, 'Confirmed the release of a contract that the state folder does not have');
  }

  private push({ accept, dialect }: Contract, event: Stored<unknown>): void {
    this.pushes?.send(SubmitEvent, event, { did: authorOf(accept), url: accept.value.submitEvent, dialect });
  }

  private async receiptOf(contract: Contract): Promise<Ref> {
    if (!contract.receipt) {
      contract.receipt = plainRef(
        await writeReceipt(this.self, contract, this.config.url, this.clock.timestamp()),
      );
      this.store.save(contract);
    }
    return contract.receipt;
  }

  private idOf({ uri, cid }: Ref): string {
    return createHash('sha256').update(`${this.self.did} ${uri} ${cid}`).digest('hex').slice(0, 12);
  }
}

function capacityExceeded(reason: string): XrpcError {
  return new XrpcError(409, 'CapacityExceeded', `The bidder can't take it: ${reason}.`);
}
