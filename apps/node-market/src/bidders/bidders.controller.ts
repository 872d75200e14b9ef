import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import {
  messageOf,
  type AboutAccount,
  type BidderReport,
  type BiddersReply,
  type Cluster,
} from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import pLimit from 'p-limit';
import { Requesters } from '../accounts/requesters';
import { BidderDirectory } from './directory';
import { describeExclusion, exclusionsOf } from './exclusions';
import { validateOffering } from './offerings';
import { truncateToFitReply } from './reply-limit';
import { TrackRecords } from './track-records';
import type { BidderTrust } from './trust';

const WAIT_MS = 5_000;

/** Serves `ebb bidders`: lists the bidders that an account knows, whether each is trusted or excluded, and why. */
@Controller()
export class BiddersController {
  private readonly clustersOf: (account: string) => Cluster[];

  constructor(
    private readonly hosting: Hosting,
    private readonly directory: BidderDirectory,
    private readonly trackRecords: TrackRecords,
    private readonly requesters: Requesters,
    private readonly clock: Clock,
  ) {
    this.clustersOf = hosting.clusters.index(({ spec }) => spec.account);
  }

  @Handles('ebb.v1.node-market.bidders')
  async bidders({ account }: AboutAccount): Promise<BiddersReply> {
    const { bidders } = await this.directory.latest(account, WAIT_MS);
    const claims = this.clustersOf(account).flatMap(({ spec }) => this.hosting.nodeClaimsOf(spec.id));
    const exclusions = Map.groupBy(exclusionsOf(claims, this.clock.now()), ({ bidder }) => bidder);
    const limit = pLimit(16);
    const report = async (trust: BidderTrust): Promise<BidderReport> => {
      const { joinMs, ...counts } = this.trackRecords.of(trust.did);
      const plain = {
        ...trust,
        record: { ...counts, joinSeconds: joinMs && Math.round(joinMs / 100) / 10 },
      };
      if (trust.state !== 'trusted') return plain;
      const excluded = exclusions.get(trust.did)?.slice(-3).map(describeExclusion).join('; and ');
      if (excluded) return { ...plain, state: 'excluded', reason: `It is ${excluded}.` };
      const checked = await within(
        WAIT_MS,
        limit(() => this.checkOffering(trust)),
      );
      const fault = checked ? checked.fault : 'its offering could not be read in time';
      return fault ? { ...plain, state: 'unreachable', reason: `${trust.reason} But ${fault}.` } : plain;
    };
    const reports = await Promise.all(bidders.map(report)).finally(() => limit.clearQueue());
    return { bidders: truncateToFitReply(reports) };
  }

  private checkOffering({ did, foundBy }: BidderTrust): Promise<{ fault?: string }> {
    return validateOffering(this.requesters.reader, did, { listed: foundBy.includes('configured') }).then(
      () => ({}),
      (error: unknown) => ({ fault: messageOf(error).slice(0, 300) }),
    );
  }
}
