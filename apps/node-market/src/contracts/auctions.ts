import { EventEmitter, once } from 'node:events';
import {
  authorOf,
  bidKey,
  Bids,
  Invalid,
  SubmitRfp,
  XrpcError,
  type Endpoint,
  type Ref,
} from '@ebbtide/market';
import { messageOf, type ComputeContractSpec, type PassedOver, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Requesters } from '../accounts/requesters';
import { validateOffering } from '../bidders/offerings';
import { expectedWaitMs } from '../bidders/track-record';
import { TrackRecords } from '../bidders/track-records';
import { NodeMarketSettings } from '../settings';
import { holdAuction, type AuctionResult, type Solicit } from './auction';
import { BidderCallLimiter } from './bidder-call-limiter';
import { validateBid } from './validation';

/** How often to poll for the bid of a bidder that neither returns it in its reply nor pushes it. */
const POLL_INTERVAL_MS = 1_000;
const MAX_ASKED = 20;

interface Submission {
  endpoint: Endpoint;
  /** Set if the bidder returned its bid in its reply. */
  bid?: Ref;
}

/** Collects the bids for each request for proposals (RFP). */
@Injectable()
export class Auctions {
  private readonly limiter = new BidderCallLimiter();
  private readonly arrivals = new EventEmitter().setMaxListeners(0);
  /** Pushed bids, by RFP and bidder. These are needed when a bid's record key can't be computed. */
  private readonly pushed = new LRUCache<string, Ref>({ max: 10_000 });
  /** Bidders that recently failed to answer in time. They are still asked, but auctions do not wait for them. */
  private readonly late = new LRUCache<string, true>({ max: 10_000, ttl: 600_000 });

  /** Bidders that were recently sent an RFP, and so may push a bid. */
  private readonly asked = new LRUCache<string, true>({ max: 10_000, ttl: 600_000 });

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly requesters: Requesters,
    private readonly trackRecords: TrackRecords,
  ) {}

  hasAsked(bidder: string): boolean {
    return this.asked.has(bidder);
  }

  /** A pushed bid is only a pointer. The bid itself is read from its author's PDS. */
  onPush(rfp: Ref, bid: Ref): void {
    const key = `${rfp.uri} ${authorOf(bid)}`;
    this.pushed.set(key, bid);
    this.arrivals.emit(key);
  }

  /** Asks the twenty best bidders, and the next twenty only if none of those makes an acceptable bid. */
  async hold(
    contract: ComputeContractSpec,
    rfp: Ref,
    bidders: string[],
    cancelled: AbortSignal,
  ): Promise<AuctionResult> {
    const entrants = bidders
      .map((bidder) => ({
        bidder,
        expectedWaitMs: expectedWaitMs(this.trackRecords.of(bidder)),
        awaited: !this.late.has(bidder),
      }))
      .sort((a, b) => a.expectedWaitMs - b.expectedWaitMs);
    const passedOver: PassedOver[] = [];
    const solicit = this.solicitor(contract, rfp);
    for (;;) {
      const result = await holdAuction(entrants.splice(0, MAX_ASKED), solicit, this.settings, cancelled);
      passedOver.push(...result.passedOver);
      if (!cancelled.aborted) for (const bidder of result.late) this.late.set(bidder, true);
      if (result.winner) this.late.delete(result.winner.bidder);
      if (result.winner || entrants.length === 0 || cancelled.aborted) return { ...result, passedOver };
    }
  }

  private solicitor(contract: ComputeContractSpec, rfp: Ref): Solicit {
    const { reader } = this.requesters;
    return async (bidder, { closed, asking, note }): Promise<Winner | PassedOver> => {
      const key = `${rfp.uri} ${bidder}`;
      let asked: Submission | undefined;
      while (!closed.aborted) {
        const again = once(this.arrivals, key, { signal: AbortSignal.timeout(POLL_INTERVAL_MS) }).catch(
          () => undefined,
        );
        try {
          asked ??= await this.limiter.run(contract.account, bidder, async () => {
            closed.throwIfAborted();
            asking();
            return this.submit(contract, bidder, rfp);
          });
          const { endpoint } = asked;
          const bid =
            asked.bid ?? this.pushed.get(key) ?? (await reader.find(bidder, Bids, bidKey(bidder, rfp)));
          if (bid) return await validateBid(reader, bid, { bidder, rfp, endpoint, contract });
        } catch (error) {
          const reason = messageOf(error).slice(0, 300);
          if (error instanceof XrpcError && error.final) return { bidder, kind: 'other', reason };
          note(reason);
        }
        await again;
      }
      return { bidder, kind: 'other', reason: 'it did not bid in time' };
    };
  }

  private async submit(
    { account, size }: ComputeContractSpec,
    bidder: string,
    rfp: Ref,
  ): Promise<Submission> {
    const listed = this.settings.bidders.includes(bidder);
    const endpoint = await validateOffering(this.requesters.reader, bidder, { listed, size });
    const requester = await this.requesters.of(account);
    this.asked.set(bidder, true);
    const body = { rfpUri: rfp.uri, rfpCid: rfp.cid };
    const { declined, bidUri, bidCid } = await requester.call(bidder, endpoint, SubmitRfp, body);
    if (declined) throw new Invalid(`it declined (${declined.kind}): ${declined.reason}`);
    return { endpoint, bid: bidUri && bidCid ? { uri: bidUri, cid: bidCid } : undefined };
  }
}
