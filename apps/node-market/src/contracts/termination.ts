import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer } from '@ebbtide/hosting';
import type { Ref } from '@ebbtide/market';
import { ComputeContracts, type ComputeContract } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../rentals/rentals';
import { Acceptance } from './acceptance';
import type { ContractClient } from './contract-client';
import { ContractClients } from './contract-clients';
import { UNANSWERED_LIMIT_MS } from './delivery';
import { PollSchedule } from './poll-schedule';

const POLL_INTERVAL_MS = 5_000;

/**
 * Releases the guests of a contract that is being deleted. The finalizer is removed only when none can still be
 * running.
 */
@Injectable()
export class Termination {
  /** By contract name: when its grant and its refused accepts were deleted. Each deletion costs rate-limit points. */
  private readonly withdrawnAt = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly clients: ContractClients,
    private readonly acceptance: Acceptance,
    private readonly rentals: Rentals,
    private readonly polls: PollSchedule,
    private readonly clock: Clock,
  ) {}

  forget({ metadata }: ComputeContract): void {
    this.withdrawnAt.delete(metadata.name);
  }

  async end(contract: ComputeContract): Promise<Requeue> {
    const { phase, rfp, winner, delivery, receipt, passedOver = [], doubts = [] } = contract.status;
    let latest = contract;
    if (rfp && (winner || passedOver.some(({ kind }) => kind === 'refused'))) {
      const client = await this.clients.for(contract);
      const started = this.clock.now();
      if (winner && phase === 'Accepting') {
        // An accept that was written may have booted a guest, and only the bidder's answer shows whether it did.
        if (await client.findAccept(rfp, winner)) return this.acceptance.advance(contract, rfp, winner);
        // An unanswered write of the accept may still arrive, and a bidder that takes no calls would act on it.
        const isInFlight =
          !winner.endpoint && started < Date.parse(delivery?.lastAt ?? '') + UNANSWERED_LIMIT_MS;
        if (isInFlight) return { at: started + POLL_INTERVAL_MS };
      }
      // These run concurrently, so that one failing bidder does not delay the release of another's guest.
      const confirmations = await allOf([
        this.releaseGuest(contract, client, rfp).then((recorded) => {
          latest = recorded ?? contract;
          return recorded !== undefined;
        }),
        ...doubts.map((unconfirmed) => client.releaseExtras(unconfirmed, receipt)),
      ]);
      if (confirmations.includes(false) || this.mayGetReceipt(contract, started))
        return { at: await this.nextPoll(contract) };
    }
    return void (await removeFinalizer(this.hosting.api, ComputeContracts, latest));
  }

  /** Resolves to undefined until the bidder has confirmed. */
  private async releaseGuest(
    contract: ComputeContract,
    client: ContractClient,
    rfp: Ref,
  ): Promise<ComputeContract | undefined> {
    const { phase, winner, receipt, released, doubts } = contract.status;
    if (released) return contract;
    const [isConfirmed] = await allOf([
      winner && receipt && phase !== 'Terminated' ? client.release(receipt, winner) : true,
      this.withdraw(contract, client, rfp),
    ]);
    if (!isConfirmed) return undefined;
    return doubts ? this.rentals.recordStatus(contract, { released: true }) : contract;
  }

  private async withdraw(
    { metadata, status }: ComputeContract,
    client: ContractClient,
    rfp: Ref,
  ): Promise<void> {
    if (this.withdrawnAt.has(metadata.name)) return;
    await allOf([
      status.winner && client.withdrawGrant(rfp, status.winner),
      client.withdrawRefused(rfp, status.passedOver ?? []),
    ]);
    this.withdrawnAt.set(metadata.name, this.clock.now());
  }

  /** A bidder that takes no calls can act on an accept for as long as it exists, however long ago it was given up. */
  private mayGetReceipt({ metadata, status: { doubts = [] } }: ComputeContract, now: number): boolean {
    const isJustWithdrawn = now < (this.withdrawnAt.get(metadata.name) ?? -Infinity) + UNANSWERED_LIMIT_MS;
    return doubts.some(({ until, endpoint }) => Date.parse(until) > now || (!endpoint && isJustWithdrawn));
  }

  private async nextPoll({ metadata, spec, status }: ComputeContract): Promise<number> {
    const { winner, released, doubts = [] } = status;
    const now = this.clock.now();
    if (doubts.some(({ endpoint, until }) => endpoint && Date.parse(until) > now))
      return now + POLL_INTERVAL_MS;
    const bidders = [...(winner && !released ? [winner] : []), ...doubts].map(({ bidder }) => bidder);
    return this.polls.book(
      this.polls.delayMs(now - Date.parse(metadata.deletionTimestamp ?? '')),
      bidders.flatMap((bidder) => [
        [bidder, 3],
        [spec.account, 4],
      ]),
    );
  }
}
