import { isConflict, WorkQueue, type Revisit } from '@ebbtide/controller-kit';
import { Hosting, isUnchanged, removeFinalizer } from '@ebbtide/hosting';
import { Invalid, plainRef, workloadAudience, type Ref } from '@ebbtide/market';
import {
  Bus,
  ComputeContracts,
  isDeleting,
  messageOf,
  type ComputeContract,
  type ComputeContractStatus,
  type Step,
  type Winner,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Rentals } from '../infra/rentals';
import { NodeMarketSettings } from '../settings';
import { withStep } from '../steps';
import { Auctions } from './auctions';
import { candidatesFor } from './candidates';
import { Deal } from './deal';
import { Requesters } from './requesters';
import { vetReceipt } from './vetting';

const RECEIPT_RETRY_MS = 1_000;
/** A bidder's push of a termination may be lost. */
const TERMINATION_CHECK_MS = 60_000;

/** Takes each contract through the market, one recorded step a pass, and ends it when it is deleted. */
@Injectable()
export class ContractLifecycle implements OnApplicationBootstrap {
  private readonly queue: WorkQueue;
  private readonly auctionsUnderWay = new Map<string, AbortController>();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly requesters: Requesters,
    private readonly auctions: Auctions,
    private readonly bus: Bus,
    log: Log,
  ) {
    this.queue = new WorkQueue('contracts', log, (name) => this.reconcile(name));
  }

  onApplicationBootstrap(): void {
    this.rentals.contracts.onChange((contract) => {
      if (isDeleting(contract)) this.auctionsUnderWay.get(contract.metadata.name)?.abort();
      this.queue.add(contract.metadata.name);
    });
  }

  /** A push only says where to look: the event is then read from its author's PDS. */
  noteEvent(bidder: string, receiptUri: string | undefined): void {
    for (const { metadata, status } of this.rentals.contracts.list()) {
      if (status.winner?.bidder === bidder && status.receipt?.uri === receiptUri)
        this.queue.add(metadata.name);
    }
  }

  private async reconcile(name: string): Promise<Revisit> {
    const contract = this.rentals.contractOf(name);
    if (!contract) return;
    try {
      return await (isDeleting(contract) ? this.end(contract) : this.advance(contract));
    } catch (error) {
      // So that the tenant sees what its node waits for.
      const inFlight = ['Requesting', 'Bidding', 'Accepting'].includes(contract.status.phase);
      if (inFlight && !isConflict(error))
        await this.record(contract, { message: messageOf(error).slice(0, 512) });
      throw error;
    }
  }

  private async advance(contract: ComputeContract): Promise<Revisit> {
    const { phase, rfp, winner, receipt } = contract.status;
    if (phase === 'Requesting') return this.request(contract);
    if (phase === 'Bidding' && rfp) return this.choose(contract, rfp);
    if (phase === 'Accepting' && rfp && winner) return this.accept(contract, rfp, winner);
    if (phase !== 'Active' || !receipt) return;
    const reason = await (await this.deal(contract)).termination(receipt);
    if (reason === undefined) return { at: Date.now() + TERMINATION_CHECK_MS };
    return this.record(contract, {
      phase: 'Terminated',
      message: `The bidder reported the guest gone: ${reason}.`,
    });
  }

  private async request(contract: ComputeContract): Promise<Revisit> {
    const { claim, account } = contract.spec;
    const { userData } = await this.bus.send('ebb.v1.gateway.user-data', {
      claimUid: claim.uid,
      audience: workloadAudience(account),
    });
    const { vm, rfp } = await (await this.deal(contract)).request(userData);
    return this.record(contract, { phase: 'Bidding', vm: plainRef(vm), rfp: plainRef(rfp) }, 'rfp');
  }

  private async choose(contract: ComputeContract, rfp: Ref): Promise<Revisit> {
    const { metadata, spec, status } = contract;
    const candidates = candidatesFor(
      this.settings,
      status,
      this.hosting.claimsOf(spec.cluster.id),
      Date.now(),
    );
    if ('waitUntil' in candidates) {
      await this.record(contract, { message: candidates.why });
      return { at: candidates.waitUntil };
    }
    const cancel = new AbortController();
    this.auctionsUnderWay.set(metadata.name, cancel);
    const auction =
      'ask' in candidates
        ? this.auctions.hold(spec, rfp, candidates.ask, cancel.signal)
        : Promise.resolve({ declined: candidates.nobody });
    const result = await auction.finally(() => this.auctionsUnderWay.delete(metadata.name));
    if (cancel.signal.aborted) return;
    if ('winner' in result)
      return this.record(contract, { phase: 'Accepting', winner: result.winner }, 'bid');
    const refusal = status.refusals?.at(-1);
    if (!refusal) return this.record(contract, { phase: 'Declined', message: result.declined });
    return this.record(contract, {
      phase: 'Failed',
      message: `The accept was refused, and no other bid came. ${refusal.reason}`,
    });
  }

  private async accept(contract: ComputeContract, rfp: Ref, winner: Winner): Promise<Revisit> {
    const deal = await this.deal(contract);
    const accept = await deal.accept(rfp, winner);
    // It is recorded before it is sent, so one that is not recorded was never sent.
    const maybeSent = contract.status.accept?.cid === accept.cid;
    if (!maybeSent) await this.record(contract, { accept: plainRef(accept) }, 'accept');
    const answer = await deal.obtainReceipt(accept, winner, maybeSent);
    if (answer === 'pending') return { at: Date.now() + RECEIPT_RETRY_MS };
    const latest = this.rentals.contractOf(contract.metadata.name) ?? contract;
    if ('refused' in answer) {
      await deal.withdrawAccept(rfp, winner);
      const refusals = [...(latest.status.refusals ?? []), { bidder: winner.bidder, reason: answer.refused }];
      return this.record(latest, { phase: 'Bidding', winner: undefined, accept: undefined, refusals });
    }
    // A bad receipt is recorded too: a guest may run under it, and must be released.
    const receipt = plainRef(answer.receipt);
    try {
      await vetReceipt(answer.receipt, { winner, rfp, accept });
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      return this.record(latest, { phase: 'Failed', receipt, message: error.message });
    }
    return this.record(latest, { phase: 'Active', receipt }, 'receipt');
  }

  private async end(contract: ComputeContract): Promise<Revisit> {
    const { phase, rfp, winner } = contract.status;
    if (rfp && winner) {
      const deal = await this.deal(contract);
      let { receipt } = contract.status;
      // An accept that is out may have booted a guest. Only the bidder's answer to it tells.
      const unanswered = phase === 'Accepting' ? await deal.findAccept(rfp, winner) : undefined;
      if (unanswered) {
        const answer = await deal.obtainReceipt(unanswered, winner, true);
        if (answer === 'pending') return { at: Date.now() + RECEIPT_RETRY_MS };
        if ('receipt' in answer) receipt = answer.receipt;
      }
      if (receipt && phase !== 'Terminated') await deal.release(receipt, winner);
      await deal.withdrawGrant(rfp, winner);
    }
    return void (await removeFinalizer(this.hosting.api, ComputeContracts, contract));
  }

  private async deal({ spec }: ComputeContract): Promise<Deal> {
    return new Deal(
      this.requesters.reader,
      await this.requesters.of(spec.account),
      spec,
      this.settings.marketUrl,
    );
  }

  /** Fails if the contract changed since it was read, so that no step follows a decision that was not stored. */
  private async record(
    contract: ComputeContract,
    change: Partial<ComputeContractStatus>,
    step?: Step['step'],
  ): Promise<undefined> {
    const steps = step ? withStep(contract.status.steps, step, Date.now()) : contract.status.steps;
    const status = { ...contract.status, message: undefined, ...change, steps };
    if (isUnchanged(contract.status, status)) return;
    this.rentals.contracts.observe(
      await this.hosting.api.replace(ComputeContracts, { ...contract, status }, 'status'),
    );
  }
}
