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
import { Directory } from './directory';
import { describeExclusion, exclusionsOf } from './exclusions';
import { vetOffering } from './offerings';
import { Reputations } from './reputations';
import type { Standing } from './trust';
import { withinMessage } from './within-message';

const WAIT_MS = 5_000;

/** Says who is known to an account, who is trusted or left out, and why. */
@Controller()
export class BiddersController {
  private readonly clustersOf: (account: string) => Cluster[];

  constructor(
    private readonly hosting: Hosting,
    private readonly directory: Directory,
    private readonly reputations: Reputations,
    private readonly requesters: Requesters,
  ) {
    this.clustersOf = hosting.clusters.index(({ spec }) => spec.account);
  }

  @Handles('ebb.v1.node-market.bidders')
  async bidders({ account }: AboutAccount): Promise<BiddersReply> {
    const { bidders } = await this.directory.latest(account, WAIT_MS);
    const claims = this.clustersOf(account).flatMap(({ spec }) => this.hosting.claimsOf(spec.id));
    const exclusions = Map.groupBy(exclusionsOf(claims, Date.now()), ({ bidder }) => bidder);
    const limit = pLimit(16);
    const report = async (standing: Standing): Promise<BidderReport> => {
      const { joinMs, ...counts } = this.reputations.of(standing.did);
      const plain = {
        ...standing,
        record: { ...counts, joinSeconds: joinMs && Math.round(joinMs / 100) / 10 },
      };
      if (standing.state !== 'trusted') return plain;
      const excluded = exclusions.get(standing.did)?.slice(-3).map(describeExclusion).join('; and ');
      if (excluded) return { ...plain, state: 'excluded', reason: `It is ${excluded}.` };
      const checked = await within(
        WAIT_MS,
        limit(() => this.reach(standing)),
      );
      const fault = checked ? checked.fault : 'its offering could not be read in time';
      return fault ? { ...plain, state: 'unreachable', reason: `${standing.reason} But ${fault}.` } : plain;
    };
    const reports = await Promise.all(bidders.map(report)).finally(() => limit.clearQueue());
    return { bidders: withinMessage(reports) };
  }

  private reach({ did, foundBy }: Standing): Promise<{ fault?: string }> {
    return vetOffering(this.requesters.reader, did, { listed: foundBy.includes('configured') }).then(
      () => ({}),
      (error: unknown) => ({ fault: messageOf(error).slice(0, 300) }),
    );
  }
}
