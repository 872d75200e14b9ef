import { EventEmitter, once } from 'node:events';
import { bidKey, Bids, SubmitRfp, XrpcError, Invalid, type Participant, type Ref } from '@ebbtide/market';
import { messageOf, type ComputeContractSpec, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { NodeMarketSettings } from '../settings';
import { Requesters } from './requesters';
import { vetBid, vetOffering } from './vetting';

/** How often to look for the bid of a bidder that neither names it in its reply nor pushes it. */
const LOOK_AGAIN_MS = 1_000;

export type AuctionResult = { winner: Winner } | { declined: string };

interface Auction {
  requester: Participant;
  contract: ComputeContractSpec;
  rfp: Ref;
  closed: AbortSignal;
  /** Why each bidder has no acceptable bid so far. */
  reasons: Map<string, string>;
}

/** Asks all bidders at once, and takes the first free bid: none can be better, and a slow bidder delays no one. */
@Injectable()
export class Auctions {
  private readonly pushes = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly requesters: Requesters,
  ) {}

  /** A push only ends the wait: the bid is then read from its author's PDS. */
  notePush(bidder: string): void {
    this.pushes.emit(bidder);
  }

  async hold(
    contract: ComputeContractSpec,
    rfp: Ref,
    bidders: string[],
    cancelled: AbortSignal,
  ): Promise<AuctionResult> {
    const requester = await this.requesters.of(contract.account);
    const closing = new AbortController();
    const closed = AbortSignal.any([closing.signal, cancelled]);
    const timer = setTimeout(() => closing.abort(), this.settings.bidWindowMs);
    const auction = {
      requester,
      contract,
      rfp,
      closed,
      reasons: new Map(bidders.map((did) => [did, 'it did not bid in time'])),
    };
    const first = Promise.any(bidders.map((bidder) => this.solicit(auction, bidder))).catch(() => undefined);
    const winner = await Promise.race([
      first,
      closed.aborted ? undefined : once(closed, 'abort').then(() => undefined),
    ]);
    clearTimeout(timer);
    closing.abort();
    if (winner) return { winner };
    const reasons = [...auction.reasons].slice(0, 5).map(([bidder, reason]) => `${bidder}: ${reason}`);
    return { declined: `Nobody bid. ${reasons.join('; ')}` };
  }

  /** Rejects once this bidder will make no acceptable bid. */
  private async solicit(
    { requester, contract, rfp, closed, reasons }: Auction,
    bidder: string,
  ): Promise<Winner> {
    const { reader } = this.requesters;
    let asked = false;
    for (;;) {
      closed.throwIfAborted();
      try {
        const endpoint = await vetOffering(reader, bidder, contract.size);
        const reply = asked
          ? {}
          : await requester.call(bidder, endpoint, SubmitRfp, { rfpUri: rfp.uri, rfpCid: rfp.cid });
        asked = true;
        if (reply.declined)
          throw new Invalid(`it declined (${reply.declined.kind}): ${reply.declined.reason}`);
        const named = reply.bidUri && reply.bidCid ? { uri: reply.bidUri, cid: reply.bidCid } : undefined;
        const bid = named ?? (await reader.find(bidder, Bids, bidKey(bidder, rfp)));
        if (bid) return await vetBid(reader, bid, { bidder, rfp, endpoint, contract });
      } catch (error) {
        reasons.set(bidder, messageOf(error).slice(0, 300));
        if (error instanceof XrpcError && error.final) throw error;
      }
      await once(this.pushes, bidder, { signal: AbortSignal.timeout(LOOK_AGAIN_MS) }).catch(() => undefined);
    }
  }
}
