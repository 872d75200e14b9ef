import { Hosting } from '@ebbtide/hosting';
import { Injectable } from '@nestjs/common';
import { outcomesOf, trackRecord, type Outcome, type TrackRecord } from './track-record';

/** Computes each bidder's track record from the stored NodeClaims of all clusters. */
@Injectable()
export class TrackRecords {
  private readonly byBidder = new Map<string, Map<string, Outcome>>();

  constructor(hosting: Hosting) {
    hosting.nodeClaims.onChange((claim, { previous, deleted }) => {
      const { uid } = claim.metadata;
      for (const { bidder } of previous ? outcomesOf(previous) : []) {
        const outcomes = this.byBidder.get(bidder);
        if (outcomes?.delete(uid) && outcomes.size === 0) this.byBidder.delete(bidder);
      }
      for (const outcome of deleted ? [] : outcomesOf(claim)) {
        const outcomes = this.byBidder.get(outcome.bidder) ?? new Map<string, Outcome>();
        this.byBidder.set(outcome.bidder, outcomes.set(uid, outcome));
      }
    });
  }

  of(bidder: string): TrackRecord {
    return trackRecord([...(this.byBidder.get(bidder)?.values() ?? [])]);
  }
}
