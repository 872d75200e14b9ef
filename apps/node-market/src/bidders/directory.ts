import { within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Requesters } from '../accounts/requesters';
import { NodeMarketSettings } from '../settings';
import { Inquiry } from './inquiry';
import { standings, type Standing } from './trust';

export interface Known {
  bidders: Standing[];
  /** Whether every judge's vouches have been read at least once. */
  heard: boolean;
  /** False while some source has not been heard: a bidder that is not listed may then still exist. */
  whole: boolean;
}

/** How long an RFP waits for the latest vouches, before it goes on with what is known. */
const VOUCH_WAIT_MS = 1_000;

/** The bidders that each account may deal with: by the operator's list, by vouches, and on relays. */
@Injectable()
export class Directory implements OnLeading {
  private readonly inquiries = new LRUCache<string, Inquiry>({ max: 10_000 });

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly requesters: Requesters,
    private readonly log: Log,
  ) {}

  /** Looks while a control plane starts, which takes that off the path of its first pod. */
  onLeading(): void {
    this.hosting.onStart(({ spec }) => void this.known(spec.account));
  }

  /** Starts another look if the last is old, and waits for no relay. */
  async known(account: string): Promise<Known> {
    const inquiry = this.inquiryFor(account);
    if (inquiry.isStale()) await within(VOUCH_WAIT_MS, inquiry.look().vouches);
    return this.resultOf(inquiry);
  }

  /** Looks again now. */
  async latest(account: string, waitMs: number): Promise<Known> {
    const inquiry = this.inquiryFor(account);
    await within(waitMs, inquiry.look().all);
    return this.resultOf(inquiry);
  }

  private resultOf({ hearsay, heard, whole }: Inquiry): Known {
    return { bidders: standings(this.settings, hearsay), heard, whole };
  }

  private inquiryFor(account: string): Inquiry {
    const inquiry =
      this.inquiries.get(account) ??
      new Inquiry(this.requesters.reader, account, this.settings, (errors) =>
        this.log.warn(
          { account, errors: errors.slice(0, 3) },
          'Some vouches, relays or bidders could not be read',
        ),
      );
    this.inquiries.set(account, inquiry);
    return inquiry;
  }
}
