import { Clock } from '@ebbtide/clock';
import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { ifInvalid, sameRef, type EventKind, type Ref } from '@ebbtide/market';
import { timeOfStep, type ComputeContract, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Requesters } from '../accounts/requesters';
import { Rentals } from '../rentals/rentals';
import { findGuestReport, type GuestReport } from './bidder-events';
import { ContractClients } from './contract-clients';

/** A bidder's push can be lost, so its records are also polled: often while the guest boots, and less often later. */
const POLL = { firstMs: 2_000, lastMs: 60_000 };
/** By this time after the receipt, the guest has booted and any extra receipt has been written. */
const STARTUP_MS = 600_000;

/** Monitors an active contract. It records the bidder's reports, repairs the token grant, and releases extra guests. */
@Injectable()
export class GuestMonitor {
  /** By contract name: pushed reports that are not in the status yet. */
  private readonly pushed = new Map<string, GuestReport>();
  private readonly nextPoll = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly requesters: Requesters,
    private readonly clients: ContractClients,
    private readonly rentals: Rentals,
    private readonly clock: Clock,
  ) {}

  onPush({ metadata: { name } }: ComputeContract, report: GuestReport): void {
    this.pushed.set(name, { ...this.pushed.get(name), ...report });
  }

  forget({ metadata: { name } }: ComputeContract): void {
    this.pushed.delete(name);
    this.nextPoll.delete(name);
  }

  async poll(
    contract: ComputeContract,
    { rfp, winner, receipt }: { rfp: Ref; winner: Winner; receipt: Ref },
  ): Promise<Requeue> {
    const { name } = contract.metadata;
    const since = timeOfStep(contract.status, 'receipt') ?? 0;
    const pushed = this.pushed.get(name);
    if (pushed) {
      await this.record(contract, pushed);
      if (this.pushed.get(name) === pushed) this.pushed.delete(name);
      return { at: this.clock.now() };
    }
    const due = this.nextPoll.get(name) ?? since + POLL.firstMs;
    if (this.clock.now() < due) return { at: due };

    const age = this.clock.now() - since;
    const { guest } = contract.status;
    const find = (kind: EventKind): Promise<GuestReport | undefined> =>
      findGuestReport(this.requesters.reader, kind, receipt, winner).catch(ifInvalid);
    const [end, network, keys] = await Promise.all([
      find('terminated'),
      age < STARTUP_MS && guest?.network === undefined ? find('onNetwork') : undefined,
      age < STARTUP_MS && !guest?.hostKeys ? find('hostKeys') : undefined,
    ]);
    const latest = await this.record(contract, { ...end, ...network, ...keys });
    if (!end) await this.reconcileRecords(latest, rfp, winner, age < STARTUP_MS);
    const at = this.clock.now() + Math.min(POLL.lastMs, Math.max(POLL.firstMs, age));
    this.nextPoll.set(name, at);
    return { at };
  }

  /** Only the first report of each kind is kept, so that a bidder can't cause endless status writes. */
  private record(contract: ComputeContract, { ended, ...reported }: GuestReport): Promise<ComputeContract> {
    const guest =
      Object.keys(reported).length > 0 ? { ...reported, ...contract.status.guest } : contract.status.guest;
    if (ended === undefined) return this.rentals.recordStatus(contract, { guest });
    const message = `The bidder reported the guest gone: ${ended}.`;
    return this.rentals.recordStatus(contract, { guest, phase: 'Terminated', message });
  }

  private async reconcileRecords(
    contract: ComputeContract,
    rfp: Ref,
    winner: Winner,
    isStarting: boolean,
  ): Promise<void> {
    const { accept, receipt, doubts = [] } = contract.status;
    const client = await this.clients.for(contract);
    const claim = this.hosting.nodeClaim(contract.spec.claim.uid);
    if (claim) await client.reconcileGrant(rfp, winner, !claim.spec.adopts);
    for (const unconfirmed of isStarting ? doubts : []) {
      const extras = await client.extraReceipts(unconfirmed, receipt);
      if (extras.length > 0 && accept && sameRef(unconfirmed.accept, accept)) {
        // There is no way to tell which of the guests is the one that joined.
        const message = 'The bidder booted more than one guest for one accept, so all of them are released.';
        return void (await this.rentals.recordStatus(contract, { phase: 'Failed', message }));
      }
      for (const extra of extras) await client.release(extra, unconfirmed);
    }
  }
}
