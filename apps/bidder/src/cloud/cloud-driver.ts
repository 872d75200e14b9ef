import { allOf } from '@ebbtide/concurrency';
import { whyFull, type Allocation } from '../capacity';
import type { Driver, GuestStatus, Launch } from '../driver';
import type { Order } from '../order';
import type { Contract } from '../store';
import { cheapestSize, whyOverCeiling } from './ceilings';
import { CloudError, summaryOf, type Machine, type Size } from './cloud';
import { CloudGuest } from './cloud-guest';
import type { Entry } from './ledger';
import type { CloudParts } from './parts';
import { whyUserDataUnfit } from './user-data';

const RECONCILE_INTERVAL_MS = 1_000;
/** How often the machines are listed: while one is starting or the cloud is failing, and otherwise. */
const LIST_INTERVAL_MS = { busy: 5_000, quiet: 30_000 };
const SIZES_INTERVAL_MS = 3_600_000;

/** Runs each guest as a machine in a cloud, within ceilings, and deletes this bidder's machines that have no contract. */
export class CloudDriver implements Driver {
  readonly issuerUrl = undefined;
  private readonly guests = new Map<string, CloudGuest>();
  private sizes: Size[] = [];
  private sizesAt = -Infinity;
  private listedAt = -Infinity;
  /** This bidder's machines that belong to no contract, and are not deleted yet. */
  private strays: Machine[] = [];
  /** Why the last look at the cloud failed. */
  private fault: unknown;
  private isReconciling = false;

  constructor(private readonly parts: CloudParts) {
    for (const entry of parts.ledger.all()) this.track(entry);
  }

  /** Fails only if the settings are at fault. While the cloud is down, the bidder runs and declines requests. */
  async open(): Promise<void> {
    await this.reconcile();
    if (this.fault instanceof CloudError && this.fault.outcome === 'refused') throw this.fault;
    setInterval(() => void this.reconcile(), RECONCILE_INTERVAL_MS).unref();
  }

  whyUnsupported(order: Order): string | undefined {
    const { cloud, limits } = this.parts;
    const unfit = whyUserDataUnfit(order.userData, cloud.maxUserDataBytes);
    // Until the sizes are known, `allocate` declines.
    if (unfit !== undefined || this.sizes.length === 0) return unfit;
    const size = cheapestSize(order, this.sizes);
    if (!size) return 'its cloud has no size that holds the guest';
    return whyOverCeiling([size.pricePerHour], limits);
  }

  allocate(order: Order, held: Contract[]): Allocation {
    if (this.fault !== undefined) return { full: summaryOf(this.fault) };
    const size = this.sizeWithinCeilings(order);
    if ('full' in size) return size;
    const full = whyFull(
      order,
      held.map((contract) => contract.size),
      this.parts.capacity,
    );
    // The cloud chooses the address.
    return full === undefined ? { address: '' } : { full };
  }

  /** The ceilings are checked in the same step in which the machine starts to count. It does not wait for the cloud. */
  async boot(launch: Launch): Promise<void> {
    const { ledger, clock } = this.parts;
    const size = this.sizeWithinCeilings(launch.order);
    if ('full' in size) throw new Error(`The bidder can't create the machine: ${size.full}.`);
    const { name, pricePerHour } = size;
    const entry = ledger.save({ contract: launch.id, size: name, pricePerHour, since: clock.now() });
    void this.track(entry, launch).create();
  }

  status(id: string): GuestStatus {
    return (
      this.guests.get(id)?.status() ?? {
        phase: 'ended',
        reason: 'vmm_exited',
        message: 'No machine was created.',
      }
    );
  }

  async end(id: string): Promise<void> {
    await this.guests.get(id)?.end();
    this.guests.delete(id);
  }

  async close(): Promise<void> {
    const { cloud } = this.parts;
    const deleteAll = async (): Promise<unknown> =>
      allOf((await cloud.list()).map(({ id }) => cloud.delete(id)));
    try {
      await allOf([...this.guests.keys()].map((id) => this.end(id))).finally(deleteAll);
    } catch (cause) {
      throw new Error(
        `Its machines may still be billed, so run this again. The cause: ${(cause as Error).message}`,
        { cause },
      );
    }
  }

  /** Repeats the creates that the cloud deferred, and looks at the cloud when that is due. It never rejects. */
  async reconcile(): Promise<void> {
    if (this.isReconciling) return;
    this.isReconciling = true;
    try {
      await allOf([...this.guests.values()].map((guest) => guest.create()));
      if (this.isListingDue()) await this.observe();
    } catch (error) {
      const { message } = error as Error;
      if (message !== (this.fault as Error | undefined)?.message)
        this.parts.log.warn(
          { error: message },
          'Reading the cloud failed. Requests are declined until it works',
        );
      this.fault = error;
    } finally {
      this.isReconciling = false;
    }
  }

  /** Everything that may be billed counts: machines that are being created or deleted, and those with no contract. */
  private sizeWithinCeilings(order: Order): Size | { full: string } {
    const { ledger, limits } = this.parts;
    const size = cheapestSize(order, this.sizes);
    if (!size) return { full: 'its cloud has no size for the guest now' };
    const prices = [size, ...ledger.all(), ...this.strays].map(({ pricePerHour }) => pricePerHour);
    const full = whyOverCeiling(prices, limits);
    return full === undefined ? size : { full };
  }

  private isListingDue(): boolean {
    const isBusy =
      this.fault !== undefined ||
      [...this.guests.values()].some((guest) => guest.status().phase === 'starting');
    return this.parts.clock.now() - this.listedAt >= LIST_INTERVAL_MS[isBusy ? 'busy' : 'quiet'];
  }

  private async observe(): Promise<void> {
    const { cloud, clock } = this.parts;
    this.listedAt = clock.now();
    const machines = await cloud.list();
    await allOf([...this.guests.values()].map((guest) => guest.observe(machines)));
    await this.sweep(machines);
    if (clock.now() - this.sizesAt >= SIZES_INTERVAL_MS) {
      this.sizes = await cloud.sizes();
      this.sizesAt = clock.now();
    }
    this.fault = undefined;
  }

  private async sweep(machines: Machine[]): Promise<void> {
    const { cloud, ledger, log } = this.parts;
    const warn = (error: Error): void =>
      log.warn(
        { error: error.message },
        'Deleting a machine that has no contract failed and will be retried',
      );
    this.strays = machines.filter(({ id, contract }) => {
      const entry = ledger.get(contract);
      // An entry that has no machine yet may be waiting for this one.
      return !entry || (entry.machine ?? id) !== id;
    });
    for (const stray of this.strays) {
      await cloud.delete(stray.id).then(() => {
        this.strays = this.strays.filter((other) => other !== stray);
        log.info({ guest: stray.contract, machine: stray.id }, 'Deleted a machine that has no contract');
      }, warn);
    }
    for (const id of this.guests.keys()) if (!this.parts.hasContract(id)) await this.end(id).catch(warn);
  }

  private track(entry: Entry, launch?: Launch): CloudGuest {
    const guest = new CloudGuest(this.parts, entry, launch);
    this.guests.set(entry.contract, guest);
    return guest;
  }
}
