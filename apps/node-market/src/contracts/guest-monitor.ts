import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { ifInvalid, sameRef, type EventKind, type Ref } from '@ebbtide/market';
import { timeOfStep, type ComputeContract, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Requesters } from '../accounts/requesters';
import { Rentals } from '../rentals/rentals';
import { findGuestReport, type GuestReport } from './bidder-events';
import { ContractClients } from './contract-clients';
import { IDLE_INTERVAL_MS, PollSchedule } from './poll-schedule';

/** A push or a hint can be lost, so the records are also polled: often while the guest boots, and less often later. */
const FIRST_POLL_MS = 2_000;
/** By this time after the receipt, the guest has booted and any extra receipt has been written. */
const STARTUP_MS = 600_000;

interface Active {
  rfp: Ref;
  winner: Winner;
  receipt: Ref;
}

/** One of the things that are polled for a contract. Each has its own schedule, because each calls another PDS. */
interface Check {
  name: 'reports' | 'grant' | 'extras';
  /** The most calls that it makes when nothing has changed. With none, it is never put off. */
  calls: [account: string, count: number][];
  run(): Promise<void>;
}

interface Monitored {
  /** Reports that are not in the status yet. */
  reported?: GuestReport;
  isHinted?: boolean;
  due: Partial<Record<Check['name'], number>>;
}

/** Monitors an active contract. It records the bidder's reports, repairs the token grant, and releases extra guests. */
@Injectable()
export class GuestMonitor {
  /** By contract name. */
  private readonly monitored = new Map<string, Monitored>();

  constructor(
    private readonly hosting: Hosting,
    private readonly requesters: Requesters,
    private readonly clients: ContractClients,
    private readonly rentals: Rentals,
    private readonly polls: PollSchedule,
    private readonly clock: Clock,
  ) {}

  onReport(contract: ComputeContract, report: GuestReport): void {
    const state = this.stateOf(contract);
    state.reported = { ...state.reported, ...report };
  }

  onHint(contract: ComputeContract): void {
    if (contract.status.phase === 'Active') this.stateOf(contract).isHinted = true;
  }

  forget({ metadata }: ComputeContract): void {
    this.monitored.delete(metadata.name);
  }

  async poll(contract: ComputeContract, active: Active): Promise<Requeue> {
    const state = this.stateOf(contract);
    const { reported, isHinted, due } = state;
    if (reported) {
      await this.record(contract, reported);
      if (state.reported === reported) state.reported = undefined;
      return { at: this.clock.now() };
    }
    state.isHinted = false;
    const since = timeOfStep(contract.status, 'receipt') ?? 0;
    const age = this.clock.now() - since;
    const delayMs = Math.min(IDLE_INTERVAL_MS, Math.max(FIRST_POLL_MS, age));
    const checks = this.checksOf(contract, active, age < STARTUP_MS);
    const running: Check[] = [];
    for (const check of checks) {
      // After a restart, the first polls of older contracts are spread out like their later ones.
      if (age < IDLE_INTERVAL_MS) due[check.name] ??= since + FIRST_POLL_MS;
      const isDue = this.clock.now() >= (due[check.name] ?? Infinity);
      // The next poll is booked first, so that a PDS that fails is called no more often than one that answers.
      if (isDue || due[check.name] === undefined)
        due[check.name] = await this.polls.book(delayMs, check.calls);
      if (isDue || (isHinted && check.name !== 'grant')) running.push(check);
    }
    await allOf(running.map((check) => check.run()));
    return {
      at: state.reported ? this.clock.now() : Math.min(...checks.map(({ name }) => due[name] ?? Infinity)),
    };
  }

  private stateOf({ metadata: { name } }: ComputeContract): Monitored {
    const state = this.monitored.get(name) ?? { due: {} };
    this.monitored.set(name, state);
    return state;
  }

  /** A record that is absent costs two calls, because the reader then confirms that the PDS has the repository. */
  private checksOf(contract: ComputeContract, active: Active, isStarting: boolean): Check[] {
    const { guest, doubts = [] } = contract.status;
    const kinds: EventKind[] = ['terminated'];
    if (isStarting && guest?.network === undefined) kinds.push('onNetwork');
    if (isStarting && !guest?.hostKeys) kinds.push('hostKeys');
    // A bidder that takes no calls may be far behind its stream, so its receipt is looked for as long as this runs.
    const open = doubts.filter(({ endpoint }) => isStarting || !endpoint);
    const extras: Check = {
      name: 'extras',
      calls: isStarting ? [] : open.map(({ bidder }) => [bidder, 3]),
      run: () => this.releaseExtras(contract, open),
    };
    return [
      {
        name: 'reports',
        calls: [[active.winner.bidder, 2 * kinds.length]],
        run: () => this.readReports(contract, active, kinds),
      },
      { name: 'grant', calls: [[contract.spec.account, 2]], run: () => this.repairGrant(contract, active) },
      ...(open.length > 0 ? [extras] : []),
    ];
  }

  private async readReports(
    contract: ComputeContract,
    { receipt, winner }: Active,
    kinds: EventKind[],
  ): Promise<void> {
    await allOf(
      kinds.map(async (kind) => {
        const report = await findGuestReport(this.requesters.reader, kind, receipt, winner).catch(ifInvalid);
        if (report) this.onReport(contract, report);
      }),
    );
  }

  /** Only the first report of each kind is kept, so that a bidder can't cause endless status writes. */
  private record(contract: ComputeContract, { ended, ...reported }: GuestReport): Promise<ComputeContract> {
    const guest =
      Object.keys(reported).length > 0 ? { ...reported, ...contract.status.guest } : contract.status.guest;
    if (ended === undefined) return this.rentals.recordStatus(contract, { guest });
    const message = `The bidder reported the guest gone: ${ended}.`;
    return this.rentals.recordStatus(contract, { guest, phase: 'Terminated', message });
  }

  private async repairGrant(contract: ComputeContract, { rfp, winner }: Active): Promise<void> {
    const claim = this.hosting.nodeClaim(contract.spec.claim.uid);
    if (claim) await (await this.clients.for(contract)).reconcileGrant(rfp, winner, !claim.spec.adopts);
  }

  private async releaseExtras(
    contract: ComputeContract,
    doubts: NonNullable<ComputeContract['status']['doubts']>,
  ): Promise<void> {
    const { accept, receipt } = contract.status;
    const client = await this.clients.for(contract);
    for (const unconfirmed of doubts) {
      if (!accept || !sameRef(unconfirmed.accept, accept)) await client.releaseExtras(unconfirmed, receipt);
      else if ((await client.extraReceipts(unconfirmed, receipt)).length > 0) {
        // There is no way to tell which of the guests is the one that joined.
        const message = 'The bidder booted more than one guest for one accept, so all of them are released.';
        return void (await this.rentals.recordStatus(contract, { phase: 'Failed', message }));
      }
    }
  }
}
