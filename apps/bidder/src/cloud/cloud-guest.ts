import { backoffMs, KeyedMutex } from '@ebbtide/concurrency';
import type { GuestStatus, Launch } from '../driver';
import { CloudError, summaryOf, type Machine } from './cloud';
import type { CloudParts } from './parts';
import type { Entry } from './ledger';
import { mergeUserData } from './user-data';

/** How long a machine is looked for after a create with an unknown outcome. One that comes later is swept. */
const SETTLE_MS = 120_000;
const BACKOFF_MS = [2_000, 30_000] as const;

/**
 * The machine of one contract. Clouds have no idempotent create, and their lists lag, so a create that may have had an
 * effect is never repeated. The machine is looked for instead, and the contract ends if it does not appear.
 */
export class CloudGuest {
  private readonly mutex = new KeyedMutex();
  private ended: GuestStatus | undefined;
  /** Set once this process has seen the machine, after it has booted. */
  private address: string | undefined;
  /** The last failure to create or delete the machine, and when to try again. */
  private failure: { error: Error; count: number; retryAt: number } | undefined;
  private isEnding = false;

  /** The launch is kept only in memory, so a create that was still to be made at a restart is given up. */
  constructor(
    private readonly parts: CloudParts,
    private entry: Entry,
    private launch?: Launch,
  ) {
    if (!launch && entry.sentAt === undefined)
      this.fail('No machine was created: the bidder restarted first.');
  }

  status(): GuestStatus {
    if (this.ended) return this.ended;
    return this.address === undefined ? { phase: 'starting' } : { phase: 'running', address: this.address };
  }

  /** Makes the create call, if one is due. It never rejects. */
  create(): Promise<void> {
    const { launch } = this;
    if (!launch || this.mutex.isBusy(this.entry.contract)) return Promise.resolve();
    return this.exclusively(async () => {
      if (this.isOverdue()) return this.failToCreate(this.failure?.error);
      if (this.isBackingOff()) return;
      try {
        await this.send(launch);
      } catch (error) {
        this.noteFailure(error as Error);
        this.parts.log.warn(
          { guest: launch.id, error: (error as Error).message },
          'Creating a machine failed',
        );
        if (error instanceof CloudError && error.outcome === 'refused') this.failToCreate(error);
      }
    });
  }

  /** Updates the status from a list of the bidder's machines. */
  observe(machines: Machine[]): Promise<void> {
    return this.exclusively(async () => {
      if (this.isEnding || this.ended || this.entry.sentAt === undefined) return;
      const { machine: id, contract } = this.entry;
      // A list lags, and skips a machine if its pages shift, so only a read by id shows that a machine is gone.
      const machine =
        id === undefined
          ? machines.find((each) => each.contract === contract)
          : (machines.find((each) => each.id === id) ?? (await this.parts.cloud.get(id)));
      if (machine) this.follow(machine);
      else if (id !== undefined) this.fail('The machine is gone from the cloud.');
      else if (this.isSettled()) this.failToCreate(this.failure?.error);
    });
  }

  /** Resolves once the machine is deleted, or is known not to exist. */
  end(): Promise<void> {
    this.launch = undefined;
    return this.exclusively(async () => {
      if (!this.isEnding) this.failure = undefined;
      this.isEnding = true;
      if (this.failure && this.isBackingOff()) throw this.failure.error;
      await this.delete().catch((error: Error) => {
        this.noteFailure(error);
        throw error;
      });
      this.parts.ledger.remove(this.entry.contract);
    });
  }

  private async send({ id, order, files }: Launch): Promise<void> {
    const { cloud, clock, log } = this.parts;
    const added = await files();
    let userData: string;
    try {
      userData = mergeUserData(order.userData, added, cloud.maxUserDataBytes);
    } catch (error) {
      throw new CloudError(
        'refused',
        "its user data does not fit the cloud's limit",
        (error as Error).message,
      );
    }
    this.update({ sentAt: clock.now() });
    try {
      this.follow(await cloud.create(id, this.entry.size, userData));
      log.info({ guest: id, ...this.entry }, 'Created a machine');
    } catch (error) {
      if (error instanceof CloudError && error.outcome !== 'unknown') this.update({ sentAt: undefined });
      throw error;
    } finally {
      if (this.entry.sentAt !== undefined) this.launch = undefined;
    }
  }

  private follow({ id, state, address = '' }: Machine): void {
    const booted = this.entry.booted || state === 'running';
    if (id !== this.entry.machine || booted !== this.entry.booted) this.update({ machine: id, booted });
    if (booted) this.address = address;
    if (state === 'off' && booted)
      this.ended = { phase: 'ended', reason: 'guest_poweroff', message: 'The machine was powered off.' };
    else if (!booted && this.isOverdue())
      this.fail(`The machine did not boot within ${this.parts.limits.bootTimeoutMs / 1_000} s.`);
  }

  private async delete(): Promise<void> {
    const { cloud, log } = this.parts;
    const { contract, sentAt } = this.entry;
    if (sentAt === undefined) return;
    if (this.entry.machine === undefined) {
      const isSettled = this.isSettled();
      const found = (await cloud.list()).find((each) => each.contract === contract);
      if (found) this.update({ machine: found.id });
      else if (!isSettled)
        throw new Error(`the cloud has not shown yet whether it created a machine for ${contract}`);
    }
    const { machine } = this.entry;
    if (machine === undefined) return;
    await cloud.delete(machine);
    log.info({ guest: contract, machine }, 'Deleted a machine');
  }

  private failToCreate(error: Error | undefined): void {
    const why = error ? summaryOf(error) : "the cloud's answer was lost";
    this.fail(`No machine was created: ${why}.`, error?.message);
  }

  private fail(message: string, detail?: string): void {
    this.launch = undefined;
    this.ended = { phase: 'ended', reason: 'vmm_exited', message, detail };
  }

  private noteFailure(error: Error): void {
    const count = (this.failure?.count ?? 0) + 1;
    this.failure = { error, count, retryAt: this.parts.clock.now() + backoffMs(count, ...BACKOFF_MS) };
  }

  private isBackingOff(): boolean {
    return this.parts.clock.now() < (this.failure?.retryAt ?? -Infinity);
  }

  private isOverdue(): boolean {
    return this.parts.clock.now() - this.entry.since >= this.parts.limits.bootTimeoutMs;
  }

  private isSettled(): boolean {
    return this.parts.clock.now() - (this.entry.sentAt ?? -Infinity) >= SETTLE_MS;
  }

  private update(change: Partial<Entry>): void {
    this.entry = this.parts.ledger.save({ ...this.entry, ...change });
  }

  private exclusively(work: () => Promise<void>): Promise<void> {
    return this.mutex.run(this.entry.contract, work);
  }
}
