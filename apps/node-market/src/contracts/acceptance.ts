import { Clock } from '@ebbtide/clock';
import type { Requeue } from '@ebbtide/controller-kit';
import { Invalid, plainRef, sameRef, type Ref } from '@ebbtide/market';
import { messageOf, type ComputeContract, type ComputeContractStatus, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { BidderCallLimiter } from './bidder-call-limiter';
import type { Accept, ContractClient, Receipt } from './contract-client';
import { ContractClients } from './contract-clients';
import { ContractStatuses } from './contract-statuses';
import { LATE_RECEIPT_MS, nextDelivery, SECOND_RECEIPT_MS } from './delivery';
import { validateReceipt } from './validation';

const RETRY_MS = 1_000;
/** A receipt is rejected if it grants less than this, and also less than half of the requested lifetime. */
const SHORTEST_LIFE_MS = 600_000;

interface Attempt {
  client: ContractClient;
  rfp: Ref;
  winner: Winner;
  accept: Accept;
}

/**
 * Sends the accept to the winning bidder and waits for its receipt. If the bidder refuses or never answers, bidding
 * resumes.
 */
@Injectable()
export class Acceptance {
  private readonly limiter = new BidderCallLimiter();
  constructor(
    private readonly clients: ContractClients,
    private readonly statuses: ContractStatuses,
    private readonly clock: Clock,
  ) {}

  async advance(contract: ComputeContract, rfp: Ref, winner: Winner): Promise<Requeue> {
    const client = await this.clients.for(contract);
    const started = this.clock.now();
    const accept = await client.accept(rfp, winner);
    const attempt = { client, rfp, winner, accept };
    const { delivery } = contract.status;
    const isNew = !delivery && Date.parse(String(accept.value['createdAt'])) >= started;
    const found = isNew
      ? undefined
      : await client.findReceipt(accept, winner.bidder).catch((error: unknown) => ({ error }));
    if (found && 'uri' in found) return this.recordReceipt(contract, attempt, found);

    const step =
      delivery &&
      nextDelivery(delivery, winner.endpoint.dialect, found ? 'unknown' : 'absent', this.clock.now());
    if (step === 'give-up')
      return this.rejectWinner(
        contract,
        attempt,
        found ? messageOf(found.error) : 'No receipt came in time.',
        true,
      );
    if (found) throw found.error;
    if (step === 'wait')
      return {
        at:
          this.clock.now() + Math.max(RETRY_MS, (this.clock.now() - Date.parse(delivery?.lastAt ?? '')) / 4),
      };
    const { sending, answer } = await this.limiter.run(contract.spec.account, winner.bidder, async () => ({
      sending: await this.recordDelivery(contract, attempt),
      answer: await client.submitAccept(accept, winner),
    }));
    if (answer === 'pending') {
      const { delivery: sent } = sending.status;
      return void (await this.statuses.record(sending, {
        delivery: sent && { ...sent, acknowledged: true },
      }));
    }
    if ('receipt' in answer) return this.recordReceipt(sending, attempt, answer.receipt);
    return this.rejectWinner(sending, attempt, answer.refused, delivery !== undefined);
  }

  /**
   * Records a call to the bidder before it is made. A repeated call may boot a second guest, so it also adds the accept
   * to `status.doubts`, whose entries are checked later for extra receipts.
   */
  private recordDelivery(contract: ComputeContract, attempt: Attempt): Promise<ComputeContract> {
    const { delivery, doubts } = contract.status;
    const now = this.clock.timestamp();
    const change = {
      accept: plainRef(attempt.accept),
      delivery: { firstAt: delivery?.firstAt ?? now, lastAt: now },
      doubts: delivery
        ? withUnconfirmed(
            doubts,
            attempt,
            this.clock.now() + SECOND_RECEIPT_MS[attempt.winner.endpoint.dialect],
          )
        : doubts,
    };
    return this.statuses.record(contract, change, 'accept');
  }

  private async recordReceipt(
    contract: ComputeContract,
    attempt: Attempt,
    receipt: Receipt,
  ): Promise<undefined> {
    // An invalid receipt is recorded too, because a guest may be running under it and must be released.
    const records = { accept: plainRef(attempt.accept), receipt: plainRef(receipt) };
    let expiresAt: string | undefined;
    try {
      await validateReceipt(receipt, attempt);
      expiresAt = effectiveExpiry(contract.spec.size.expiresAt, receipt.value.expiresAt, this.clock.now());
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      return void (await this.statuses.record(contract, {
        ...records,
        phase: 'Failed',
        message: error.message,
      }));
    }
    return void (await this.statuses.record(contract, { ...records, phase: 'Active', expiresAt }, 'receipt'));
  }

  private async rejectWinner(
    contract: ComputeContract,
    attempt: Attempt,
    reason: string,
    isUnconfirmed: boolean,
  ): Promise<undefined> {
    const { client, rfp, winner } = attempt;
    const { doubts, passedOver = [] } = contract.status;
    const { status } = await this.statuses.record(contract, {
      phase: 'Bidding',
      winner: undefined,
      accept: undefined,
      delivery: undefined,
      doubts: isUnconfirmed ? withUnconfirmed(doubts, attempt, this.clock.now() + LATE_RECEIPT_MS) : doubts,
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

function withUnconfirmed(
  doubts: ComputeContractStatus['doubts'] = [],
  { winner, accept }: Attempt,
  untilMs: number,
): ComputeContractStatus['doubts'] {
  const until = new Date(untilMs).toISOString();
  const others = doubts.filter((unconfirmed) => !sameRef(unconfirmed.accept, accept));
  return [...others, { bidder: winner.bidder, endpoint: winner.endpoint, accept: plainRef(accept), until }];
}
