import { EventEmitter, once } from 'node:events';
import { Clock, ExpiringMap } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { authorOf, bidKey, Bids, Invalid, SubmitRfp, whyUnheard, XrpcError, type Ref } from '@ebbtide/market';
import { type ComputeContractSpec, type PassedOver, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Requesters } from '../accounts/requesters';
import { validateOffering, type Reachable } from '../bidders/offerings';
import { expectedWaitMs } from '../bidders/track-record';
import { TrackRecords } from '../bidders/track-records';
import { NodeMarketSettings } from '../settings';
import { holdAuction, type AuctionResult, type Solicit } from './auction';
import { BidderCallLimiter } from './bidder-call-limiter';
import { noBidReason } from './no-bid-reason';
import { PollSchedule } from './poll-schedule';
import { RecordHints } from './record-hints';
import { validateBid } from './validation';

/** How often to repeat a failed call, and to poll for the bid of a called bidder that has not returned or pushed it. */
const POLL_INTERVAL_MS = 1_000;
/** A pushed bid is kept this much longer than the bid window, since its RFP may be auctioned again. */
const PUSH_MARGIN_MS = 300_000;
const MAX_ASKED = 20;
const MAX_DIAGNOSED = 5;
const DIAGNOSIS_LIMIT_MS = 3_000;
const NO_BID_RECORD =
  "it takes no calls, and wrote no bid in time. It may be full, may not serve this account, or may follow no stream that carries the account's PDS";

interface Submission extends Reachable {
  /** Set if the bidder returned its bid in its reply. */
  bid?: Ref;
}

/** Collects the bids for each request for proposals (RFP). */
@Injectable()
export class Auctions {
  private readonly limiter = new BidderCallLimiter();
  /** Emits the computed at-uri of a bid that was pushed or announced. */
  private readonly arrivals = new EventEmitter().setMaxListeners(0);
  /** Pushed bids, by their computed at-uris. These are needed when a bid is stored under another key. */
  private readonly pushed: ExpiringMap<Ref>;
  /** Bidders that recently failed to answer in time. They are still asked, but auctions do not wait for them. */
  private readonly late = new LRUCache<string, true>({ max: 10_000, ttl: 600_000 });

  /** Bidders that were recently sent an RFP, and so may push a bid. */
  private readonly asked = new LRUCache<string, true>({ max: 10_000, ttl: 600_000 });

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly requesters: Requesters,
    private readonly trackRecords: TrackRecords,
    private readonly polls: PollSchedule,
    private readonly clock: Clock,
    hints: RecordHints,
  ) {
    this.pushed = new ExpiringMap(clock, 10_000);
    hints.listen((uri) => (this.arrivals.listenerCount(uri) > 0 ? () => this.arrivals.emit(uri) : undefined));
  }

  hasAsked(bidder: string): boolean {
    return this.asked.has(bidder);
  }

  /** A pushed bid is only a pointer. The bid itself is read from its author's PDS. */
  onPush(rfp: Ref, bid: Ref): void {
    const uri = bidUri(authorOf(bid), rfp);
    this.pushed.set(uri, bid, this.settings.bidWindowMs + PUSH_MARGIN_MS);
    this.arrivals.emit(uri);
  }

  /**
   * Asks the twenty best bidders, and the next twenty only if none of those makes an acceptable bid. Anybody can see the
   * RFP and bid on it, but only the bids of the given bidders are read.
   */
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
    /** The bidders that take no calls, and have written no bid. */
    const silent = new Map<string, Reachable>();
    const solicit = this.solicitor(contract, rfp, silent);
    for (;;) {
      const result = await holdAuction(entrants.splice(0, MAX_ASKED), solicit, this.settings, cancelled);
      passedOver.push(...result.passedOver);
      if (!cancelled.aborted) for (const bidder of result.late) this.late.set(bidder, true);
      if (result.winner) this.late.delete(result.winner.bidder);
      if (result.winner || cancelled.aborted) return { ...result, passedOver };
      if (entrants.length === 0)
        return { ...result, passedOver: await this.diagnose(contract.account, passedOver, silent) };
    }
  }

  private solicitor(contract: ComputeContractSpec, rfp: Ref, silent: Map<string, Reachable>): Solicit {
    const { reader } = this.requesters;
    return async (bidder, { closed, asking, note }): Promise<Winner | PassedOver> => {
      const uri = bidUri(bidder, rfp);
      const started = this.clock.now();
      let asked: Submission | undefined;
      while (!closed.aborted) {
        const delayMs = Math.min(
          this.polls.delayMs(this.clock.now() - started),
          this.settings.bidWindowMs / 4,
        );
        const signal = AbortSignal.timeout(asked && !asked.endpoint ? Math.ceil(delayMs) : POLL_INTERVAL_MS);
        const again = once(this.arrivals, uri, { signal }).catch(() => undefined);
        try {
          asked ??= await this.limiter.run(contract.account, bidder, async () => {
            closed.throwIfAborted();
            asking();
            return this.submit(contract, bidder, rfp);
          });
          const { endpoint } = asked;
          if (!endpoint) silent.set(bidder, asked);
          const bid =
            asked.bid ?? this.pushed.get(uri) ?? (await reader.find(bidder, Bids, bidKey(bidder, rfp)));
          if (bid) {
            silent.delete(bidder);
            return await validateBid(reader, bid, { bidder, rfp, endpoint, contract });
          }
          if (!endpoint) note(NO_BID_RECORD);
        } catch (error) {
          const reason = noBidReason(error);
          if (error instanceof XrpcError && error.final) return { bidder, kind: 'other', reason };
          note(reason);
        }
        await again;
      }
      return { bidder, kind: 'other', reason: 'it did not bid in time' };
    };
  }

  /** A bidder with no endpoint needs no call: writing the RFP has asked it. */
  private async submit(
    { account, size }: ComputeContractSpec,
    bidder: string,
    rfp: Ref,
  ): Promise<Submission> {
    const listed = this.settings.bidders.includes(bidder);
    const reachable = await validateOffering(this.requesters.reader, bidder, { listed, size });
    this.asked.set(bidder, true);
    if (!reachable.endpoint) return reachable;
    const requester = await this.requesters.of(account);
    const body = { rfpUri: rfp.uri, rfpCid: rfp.cid };
    const {
      declined,
      bidUri: uri,
      bidCid: cid,
    } = await requester.call(bidder, reachable.endpoint, SubmitRfp, body);
    if (declined) throw new Invalid(`it declined (${declined.kind}): ${declined.reason}`);
    return { ...reachable, bid: uri && cid ? { uri, cid } : undefined };
  }

  /** Finds out which of the silent bidders could not see the RFP, and lists those first. */
  private async diagnose(
    account: string,
    passedOver: PassedOver[],
    silent: Map<string, Reachable>,
  ): Promise<PassedOver[]> {
    const { reader } = this.requesters;
    const checks = [...silent]
      .slice(0, MAX_DIAGNOSED)
      .map(async ([did, { offering }]): Promise<PassedOver[]> => {
        const check = whyUnheard(reader, account, { did, offering }, this.settings.relays).catch(
          () => undefined,
        );
        const reason = await within(DIAGNOSIS_LIMIT_MS, check);
        return reason ? [{ bidder: did, kind: 'other', reason, unheard: true }] : [];
      });
    const unheard = (await Promise.all(checks)).flat();
    return [
      ...unheard,
      ...passedOver.filter(({ bidder }) => !unheard.some((each) => each.bidder === bidder)),
    ];
  }
}

function bidUri(bidder: string, rfp: Ref): string {
  return `at://${bidder}/${Bids.nsid}/${bidKey(bidder, rfp)}`;
}
