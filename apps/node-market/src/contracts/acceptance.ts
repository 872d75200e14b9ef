import { Clock } from '@ebbtide/clock';
import type { Requeue } from '@ebbtide/controller-kit';
import { Invalid, plainRef, sameRef, type Endpoint, type Ref } from '@ebbtide/market';
import { messageOf, type ComputeContract, type ComputeContractStatus, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../rentals/rentals';
import { BidderCallLimiter } from './bidder-call-limiter';
import type { Accept, ContractClient, Receipt } from './contract-client';
import { ContractClients } from './contract-clients';
import { LATE_RECEIPT_MS, nextDelivery, SECOND_RECEIPT_MS, UNANSWERED_LIMIT_MS } from './delivery';
import { PollSchedule } from './poll-schedule';
import { validateReceipt } from './validation';

const RETRY_MS = 1_000;
/** A shorter wait for a receipt is not worth a status message. */
const QUIET_WAIT_MS = 2_000;
/** A receipt is rejected if it grants less than this, and also less than half of the requested lifetime. */
const SHORTEST_LIFE_MS = 600_000;

type Unconfirmed = ComputeContractStatus['doubts'];

interface Attempt {
  contract: ComputeContract;
  client: ContractClient;
  rfp: Ref;
  winner: Winner;
  accept: Accept;
}

/** An attempt of whose accept only the reference is needed. */
type Sent = Omit<Attempt, 'accept'> & { accept: Ref };

/**
 * Sends the accept to the winning bidder and waits for its receipt. If the bidder refuses or never answers, bidding
 * resumes.
 */
@Injectable()
export class Acceptance {
  private readonly limiter = new BidderCallLimiter();
  constructor(
    private readonly clients: ContractClients,
    private readonly rentals: Rentals,
    private readonly polls: PollSchedule,
    private readonly clock: Clock,
  ) {}

  advance(contract: ComputeContract, rfp: Ref, winner: Winner): Promise<Requeue> {
    return winner.endpoint
      ? this.throughCalls(contract, rfp, winner, winner.endpoint)
      : this.throughRecords(contract, rfp, winner);
  }

  /** Writing the accept is what boots the guest. A bidder that has no room for it writes nothing. */
  private async throughRecords(contract: ComputeContract, rfp: Ref, winner: Winner): Promise<Requeue> {
    const client = await this.clients.for(contract);
    const { accept, delivery } = contract.status;
    if (!accept || !delivery) {
      const now = this.clock.timestamp();
      const writing = await this.rentals.recordStatus(
        contract,
        { delivery: { firstAt: delivery?.firstAt ?? now, lastAt: now } },
        'accept',
      );
      const written = plainRef(await client.accept(rfp, winner));
      const sent = { firstAt: delivery?.firstAt ?? now, lastAt: this.clock.timestamp() };
      return void (await this.rentals.recordStatus(writing, { accept: written, delivery: sent }));
    }
    const attempt = { contract, client, rfp, winner, accept };
    const waitedMs = this.clock.now() - Date.parse(delivery.lastAt);
    const found = await client.findReceipt(accept, winner).catch((error: unknown) => ({ error }));
    if (found && 'uri' in found) {
      const stored = (await client.findAccept(rfp, winner)) ?? (await client.accept(rfp, winner));
      return this.recordReceipt({ ...attempt, accept: stored }, found);
    }
    if (waitedMs >= UNANSWERED_LIMIT_MS)
      return this.rejectWinner(
        attempt,
        found ? messageOf(found.error) : 'The bidder wrote no receipt in time. It may have no room.',
        true,
      );
    if (found) throw found.error;
    if (waitedMs >= QUIET_WAIT_MS)
      await this.rentals.recordStatus(contract, { message: `Waiting for the receipt of ${winner.bidder}.` });
    return { at: this.clock.now() + Math.min(this.polls.delayMs(waitedMs), UNANSWERED_LIMIT_MS - waitedMs) };
  }

  private async throughCalls(
    contract: ComputeContract,
    rfp: Ref,
    winner: Winner,
    endpoint: Endpoint,
  ): Promise<Requeue> {
    const client = await this.clients.for(contract);
    const started = this.clock.now();
    const accept = await client.accept(rfp, winner);
    const attempt = { contract, client, rfp, winner, accept };
    const { delivery } = contract.status;
    const isNew = !delivery && Date.parse(String(accept.value['createdAt'])) >= started;
    const found = isNew
      ? undefined
      : await client.findReceipt(accept, winner).catch((error: unknown) => ({ error }));
    if (found && 'uri' in found) return this.recordReceipt(attempt, found);

    const step =
      delivery && nextDelivery(delivery, endpoint.dialect, found ? 'unknown' : 'absent', this.clock.now());
    if (step === 'give-up')
      return this.rejectWinner(attempt, found ? messageOf(found.error) : 'No receipt came in time.', true);
    if (found) throw found.error;
    if (step === 'wait') {
      const waitedMs = this.clock.now() - Date.parse(delivery?.lastAt ?? '');
      return { at: this.clock.now() + Math.max(RETRY_MS, waitedMs / 4) };
    }
    const { sending, answer } = await this.limiter.run(contract.spec.account, winner.bidder, async () => ({
      sending: await this.recordDelivery(attempt, endpoint),
      answer: await client.submitAccept(accept, winner.bidder, endpoint),
    }));
    if (answer === 'pending') {
      const acknowledged = sending.status.delivery && { ...sending.status.delivery, acknowledged: true };
      return void (await this.rentals.recordStatus(sending, { delivery: acknowledged }));
    }
    if ('receipt' in answer) return this.recordReceipt({ ...attempt, contract: sending }, answer.receipt);
    return this.rejectWinner({ ...attempt, contract: sending }, answer.refused, delivery !== undefined);
  }

  /**
   * Records a call to the bidder before it is made. A repeated call may boot a second guest, so it also adds the accept
   * to `status.doubts`, whose entries are checked later for extra receipts.
   */
  private recordDelivery(attempt: Attempt, { dialect }: Endpoint): Promise<ComputeContract> {
    const { contract } = attempt;
    const { delivery, doubts } = contract.status;
    const now = this.clock.timestamp();
    const until = this.clock.now() + SECOND_RECEIPT_MS[dialect];
    const change = {
      accept: plainRef(attempt.accept),
      delivery: { firstAt: delivery?.firstAt ?? now, lastAt: now },
      doubts: delivery ? withUnconfirmed(attempt, until) : doubts,
    };
    return this.rentals.recordStatus(contract, change, 'accept');
  }

  private async recordReceipt(attempt: Attempt, receipt: Receipt): Promise<undefined> {
    const { contract } = attempt;
    // An invalid receipt is recorded too, because a guest may be running under it and must be released.
    const records = { accept: plainRef(attempt.accept), receipt: plainRef(receipt) };
    let expiresAt: string | undefined;
    try {
      await validateReceipt(receipt, attempt);
      expiresAt = effectiveExpiry(contract.spec.size.expiresAt, receipt.value.expiresAt, this.clock.now());
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      await this.rentals.recordStatus(contract, { ...records, phase: 'Failed', message: error.message });
      return;
    }
    await this.rentals.recordStatus(contract, { ...records, phase: 'Active', expiresAt }, 'receipt');
  }

  private async rejectWinner(attempt: Sent, reason: string, isUnconfirmed: boolean): Promise<undefined> {
    const { contract, client, rfp, winner } = attempt;
    const { doubts, passedOver = [] } = contract.status;
    const { status } = await this.rentals.recordStatus(contract, {
      phase: 'Bidding',
      winner: undefined,
      accept: undefined,
      delivery: undefined,
      doubts: isUnconfirmed ? withUnconfirmed(attempt, this.clock.now() + LATE_RECEIPT_MS) : doubts,
      passedOver: [
        ...passedOver,
        { bidder: winner.bidder, kind: 'refused', reason: reason.slice(0, 300), bid: winner.bid.uri },
      ],
    });
    await client.withdrawRefused(rfp, status.passedOver?.slice(-1) ?? []);
  }
}

function effectiveExpiry(
  asked: string | undefined,
  granted: string | undefined,
  now: number,
): string | undefined {
  const [wanted, given] = [asked, granted].map((time) => Date.parse(time ?? '') - now) as [number, number];
  if (Number.isNaN(given) || given >= wanted) return asked;
  const end = new Date(granted ?? '').toISOString();
  if (given < Math.min(SHORTEST_LIFE_MS, wanted / 2))
    throw new Invalid(`The receipt ends the guest at ${end}, which is too soon.`);
  return end;
}

function withUnconfirmed({ contract, winner, accept }: Sent, untilMs: number): Unconfirmed {
  const { doubts = [] } = contract.status;
  const until = new Date(untilMs).toISOString();
  const others = doubts.filter((unconfirmed) => !sameRef(unconfirmed.accept, accept));
  return [...others, { bidder: winner.bidder, endpoint: winner.endpoint, accept: plainRef(accept), until }];
}
