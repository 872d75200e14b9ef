import type { Requeue } from '@ebbtide/controller-kit';
import { Invalid, plainRef, sameRef, type Ref } from '@ebbtide/market';
import { messageOf, type ComputeContract, type ComputeContractStatus, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { BidderLines } from './bidder-lines';
import { ContractStatuses } from './contract-statuses';
import type { Accept, Deal, Receipt } from './deal';
import { LATE_RECEIPT_MS, nextDelivery, SECOND_RECEIPT_MS } from './delivery';
import { Requesters } from '../accounts/requesters';
import { vetReceipt } from './vetting';

const RETRY_MS = 1_000;
/** A guest that ends sooner than this, and before half of what was asked, is not worth booting. */
const SHORTEST_LIFE_MS = 600_000;

interface Attempt {
  deal: Deal;
  rfp: Ref;
  winner: Winner;
  accept: Accept;
}

/** Takes a contract from its chosen bid to a receipt, or back to the other bids. */
@Injectable()
export class Acceptance {
  private readonly lines = new BidderLines();
  constructor(
    private readonly requesters: Requesters,
    private readonly statuses: ContractStatuses,
  ) {}

  async advance(contract: ComputeContract, rfp: Ref, winner: Winner): Promise<Requeue> {
    const deal = await this.requesters.deal(contract);
    const started = Date.now();
    const accept = await deal.accept(rfp, winner);
    const attempt = { deal, rfp, winner, accept };
    const { delivery } = contract.status;
    const isNew = !delivery && Date.parse(String(accept.value['createdAt'])) >= started;
    const found = isNew
      ? undefined
      : await deal.findReceipt(accept, winner.bidder).catch((error: unknown) => ({ error }));
    if (found && 'uri' in found) return this.take(contract, attempt, found);

    const step =
      delivery && nextDelivery(delivery, winner.endpoint.dialect, found ? 'unknown' : 'absent', Date.now());
    if (step === 'give-up')
      return this.passOver(
        contract,
        attempt,
        found ? messageOf(found.error) : 'No receipt came in time.',
        true,
      );
    if (found) throw found.error;
    if (step === 'wait')
      return { at: Date.now() + Math.max(RETRY_MS, (Date.now() - Date.parse(delivery?.lastAt ?? '')) / 4) };
    const { sending, answer } = await this.lines.take(contract.spec.account, winner.bidder, async () => ({
      sending: await this.announce(contract, attempt),
      answer: await deal.submitAccept(accept, winner),
    }));
    if (answer === 'pending') {
      const { delivery: sent } = sending.status;
      return void (await this.statuses.record(sending, {
        delivery: sent && { ...sent, acknowledged: true },
      }));
    }
    if ('receipt' in answer) return this.take(sending, attempt, answer.receipt);
    return this.passOver(sending, attempt, answer.refused, delivery !== undefined);
  }

  /** The call is recorded before it is made. A repeat may boot a second guest, which is then looked for. */
  private announce(contract: ComputeContract, attempt: Attempt): Promise<ComputeContract> {
    const { delivery, doubts } = contract.status;
    const now = new Date().toISOString();
    const change = {
      accept: plainRef(attempt.accept),
      delivery: { firstAt: delivery?.firstAt ?? now, lastAt: now },
      doubts: delivery
        ? withDoubt(doubts, attempt, SECOND_RECEIPT_MS[attempt.winner.endpoint.dialect])
        : doubts,
    };
    return this.statuses.record(contract, change, 'accept');
  }

  private async take(contract: ComputeContract, attempt: Attempt, receipt: Receipt): Promise<undefined> {
    // A bad receipt is recorded too: a guest may run under it, and must be released.
    const records = { accept: plainRef(attempt.accept), receipt: plainRef(receipt) };
    let expiresAt: string | undefined;
    try {
      await vetReceipt(receipt, attempt);
      expiresAt = endOfLife(contract.spec.size.expiresAt, receipt.value.expiresAt);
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

  private async passOver(
    contract: ComputeContract,
    attempt: Attempt,
    reason: string,
    inDoubt: boolean,
  ): Promise<undefined> {
    const { deal, rfp, winner } = attempt;
    const { doubts, passedOver = [] } = contract.status;
    const { status } = await this.statuses.record(contract, {
      phase: 'Bidding',
      winner: undefined,
      accept: undefined,
      delivery: undefined,
      doubts: inDoubt ? withDoubt(doubts, attempt, LATE_RECEIPT_MS) : doubts,
      passedOver: [
        ...passedOver,
        { bidder: winner.bidder, kind: 'refused', reason: reason.slice(0, 300), bid: winner.bid.uri },
      ],
    });
    await deal.withdrawRefused(rfp, status.passedOver?.slice(-1) ?? []);
  }
}

function endOfLife(asked: string | undefined, granted: string | undefined): string | undefined {
  const [wanted, given] = [asked, granted].map((time) => Date.parse(time ?? '') - Date.now()) as [
    number,
    number,
  ];
  if (Number.isNaN(given) || given >= wanted) return asked;
  const end = new Date(granted ?? '').toISOString();
  if (given < Math.min(SHORTEST_LIFE_MS, wanted / 2))
    throw new Invalid(`The receipt ends the guest at ${end}, which is too soon.`);
  return end;
}

function withDoubt(
  doubts: ComputeContractStatus['doubts'] = [],
  { winner, accept }: Attempt,
  forMs: number,
): ComputeContractStatus['doubts'] {
  const until = new Date(Date.now() + forMs).toISOString();
  const others = doubts.filter((doubt) => !sameRef(doubt.accept, accept));
  return [...others, { bidder: winner.bidder, endpoint: winner.endpoint, accept: plainRef(accept), until }];
}
