import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Requesters } from '../accounts/requesters';
import { NodeMarketSettings } from '../settings';
import { BidderDiscovery } from './discovery';
import { evaluateTrust, type BidderTrust } from './trust';

export interface KnownBidders {
  bidders: BidderTrust[];
  /** Whether the vouches of every trust root have been read at least once. */
  vouchesRead: boolean;
  /** False while a source is still unread, so that a bidder may be missing from the list. */
  complete: boolean;
}

/** How long a request for proposals (RFP) waits for fresh vouches before it uses the cached ones. */
const VOUCH_WAIT_MS = 1_000;
const NOTE_WAIT_MS = 10_000;

/** Knows each account's bidders. They come from the operator's list, from vouch records, and from atproto relays. */
@Injectable()
export class BidderDirectory implements OnLeading {
  private readonly discoveries = new LRUCache<string, BidderDiscovery>({ max: 10_000 });

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly requesters: Requesters,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  /** Discovers bidders while a control plane is starting, so that its first pod does not wait for that. */
  onLeading(): void {
    this.hosting.onStart(({ spec }) => void this.known(spec.account));
  }

  /**
   * Returns the cached bidders. If they are stale it starts a refresh, and waits briefly for vouches but not for
   * relays.
   */
  async known(account: string): Promise<KnownBidders> {
    const discovery = this.discoveryFor(account);
    if (discovery.isStale()) await within(VOUCH_WAIT_MS, discovery.refresh().vouches);
    return this.resultOf(discovery);
  }

  /** Refreshes the bidders now, and waits up to `waitMs` for the result. */
  async latest(account: string, waitMs: number): Promise<KnownBidders> {
    const discovery = this.discoveryFor(account);
    await within(waitMs, discovery.refresh().all);
    return this.resultOf(discovery);
  }

  /** Applies a vouch that the account has just written or removed, so that the next RFP follows it. */
  async noteVouch(account: string, bidder: string, vouched: boolean): Promise<void> {
    await within(NOTE_WAIT_MS, this.discoveryFor(account).noteVouch(bidder, vouched));
  }

  private resultOf({ evidence, vouchesRead, complete }: BidderDiscovery): KnownBidders {
    return { bidders: evaluateTrust(this.settings, evidence), vouchesRead, complete };
  }

  private discoveryFor(account: string): BidderDiscovery {
    const warn = (errors: string[]): void =>
      this.log.warn(
        { account, errors: errors.slice(0, 3) },
        'Some vouches, relays or bidders could not be read',
      );
    const discovery =
      this.discoveries.get(account) ??
      new BidderDiscovery(this.requesters.reader, account, this.settings, warn, this.clock);
    this.discoveries.set(account, discovery);
    return discovery;
  }
}
