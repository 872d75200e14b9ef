import type { Revisit } from '@ebbtide/controller-kit';
import { Invalid, plainRef, sameRef, type Ref } from '@ebbtide/market';
import type { ComputeContract, ComputeContractStatus, Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { ContractStatuses } from './contract-statuses';
import type { Accept, Deal, Receipt } from './deal';
import { nextDelivery } from './delivery';
import { Requesters } from './requesters';
import { vetReceipt } from './vetting';

const RETRY_MS = 1_000;

interface Attempt {
  deal: Deal;
  rfp: Ref;
  winner: Winner;
  accept: Accept;
}

/** Takes a contract from its chosen bid to a receipt, or back to the other bids. */
@Injectable()
export class Acceptance {
  constructor(
    private readonly requesters: Requesters,
    private readonly statuses: ContractStatuses,
  ) {}

  async advance(contract: ComputeContract, rfp: Ref, winner: Winner): Promise<Revisit> {
    const deal = await this.requesters.deal(contract);
    const started = Date.now();
    const accept = await deal.accept(rfp, winner);
    const attempt = { deal, rfp, winner, accept };
    const { delivery } = contract.status;
    const isNew = !delivery && Date.parse(String(accept.value['createdAt'])) >= started;
    const known = isNew ? undefined : await deal.findReceipt(accept, winner.bidder);
    if (known) return this.take(contract, attempt, known);

    const step = delivery ? nextDelivery(delivery, winner.endpoint.dialect, Date.now()) : 'send';
    if (step === 'wait') return { at: Date.now() + RETRY_MS };
    if (step === 'give-up') return this.passOver(contract, attempt, 'No receipt came in time.', true);
    const sending = delivery?.acknowledged ? contract : await this.announce(contract, attempt);
    const answer = await deal.submitAccept(accept, winner);
    if (answer === 'pending') {
      const { delivery: sent } = sending.status;
      await this.statuses.record(sending, { delivery: sent && { ...sent, acknowledged: true } });
      return { at: Date.now() + RETRY_MS };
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
      doubts: delivery ? withDoubt(doubts, attempt) : doubts,
    };
    return this.statuses.record(contract, change, 'accept');
  }

  private async take(contract: ComputeContract, attempt: Attempt, receipt: Receipt): Promise<undefined> {
    // A bad receipt is recorded too: a guest may run under it, and must be released.
    const records = { accept: plainRef(attempt.accept), receipt: plainRef(receipt) };
    try {
      await vetReceipt(receipt, attempt);
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      return void (await this.statuses.record(contract, {
        ...records,
        phase: 'Failed',
        message: error.message,
      }));
    }
    const ends = [contract.spec.size.expiresAt, receipt.value.expiresAt]
      .map((time) => Date.parse(time ?? ''))
      .filter((at) => at > 0);
    const expiresAt = ends.length > 0 ? new Date(Math.min(...ends)).toISOString() : undefined;
    return void (await this.statuses.record(contract, { ...records, phase: 'Active', expiresAt }, 'receipt'));
  }

  /** The accept is withdrawn first, so that the bidder can't act on it once another has the work. */
  private async passOver(
    contract: ComputeContract,
    attempt: Attempt,
    reason: string,
    inDoubt: boolean,
  ): Promise<undefined> {
    const { deal, rfp, winner } = attempt;
    const { doubts, passedOver = [] } = contract.status;
    await deal.withdrawAccept(rfp, winner);
    await this.statuses.record(contract, {
      phase: 'Bidding',
      winner: undefined,
      accept: undefined,
      delivery: undefined,
      doubts: inDoubt ? withDoubt(doubts, attempt) : doubts,
      passedOver: [
        ...passedOver,
        { bidder: winner.bidder, kind: 'refused', reason: reason.slice(0, 300), bid: winner.bid.uri },
      ],
    });
  }
}

function withDoubt(
  doubts: ComputeContractStatus['doubts'] = [],
  { winner, accept }: Attempt,
): ComputeContractStatus['doubts'] {
  if (doubts.some((doubt) => sameRef(doubt.accept, accept))) return doubts;
  return [...doubts, { bidder: winner.bidder, endpoint: winner.endpoint, accept: plainRef(accept) }];
}
