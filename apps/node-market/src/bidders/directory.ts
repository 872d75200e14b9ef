import { within } from '@ebbtide/concurrency';
import { Clock } from '@ebbtide/controller-kit';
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
  /** Whether every judge's vouches have been read at least once. */
  vouchesRead: boolean;
  /** False while some source has not been heard: a bidder that is not listed may then still exist. */
  complete: boolean;
}

/** How long an RFP waits for the latest vouches, before it goes on with what is known. */
const VOUCH_WAIT_MS = 1_000;

/** The bidders that each account may deal with: by the operator's list, by vouches, and on relays. */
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

  /** Looks while a control plane starts, which takes that off the path of its first pod. */
  onLeading(): void {
    this.hosting.onStart(({ spec }) => void this.known(spec.account));
  }

  /** Starts another look if the last is old, and waits for no relay. */
  async known(account: string): Promise<KnownBidders> {
    const discovery = this.discoveryFor(account);
    if (discovery.isStale()) await within(VOUCH_WAIT_MS, discovery.refresh().vouches);
    return this.resultOf(discovery);
  }

  /** Looks again now. */
  async latest(account: string, waitMs: number): Promise<KnownBidders> {
    const discovery = this.discoveryFor(account);
    await within(waitMs, discovery.refresh().all);
    return this.resultOf(discovery);
  }

  private resultOf({ evidence, vouchesRead, complete }: BidderDiscovery): KnownBidders {
    return { bidders: evaluateTrust(this.settings, evidence), vouchesRead, complete };
  }

  private discoveryFor(account: string): BidderDiscovery {
    const discovery =
      this.discoveries.get(account) ??
      new BidderDiscovery(
        this.requesters.reader,
        account,
        this.settings,
        (errors) =>
          this.log.warn(
            { account, errors: errors.slice(0, 3) },
            'Some vouches, relays or bidders could not be read',
          ),
        this.clock,
      );
    this.discoveries.set(account, discovery);
    return discovery;
  }
}
