import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { Invalid } from '@ebbtide/market';
import {
  EbbtideError,
  messageOf,
  zoneOf,
  type AboutAccount,
  type AboutCluster,
  type BidderReport,
  type BiddersReply,
  type Cluster,
  type ZonesReply,
} from '@ebbtide/sdk';
import { Handles, truncateToFitReply } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import pLimit from 'p-limit';
import { Requesters } from '../accounts/requesters';
import { candidatesFor } from './candidates';
import { ClusterExclusions } from './cluster-exclusions';
import { BidderDirectory } from './directory';
import { describeExclusion, exclusionsOf } from './exclusions';
import { validateOffering } from './offerings';
import { TrackRecords } from './track-records';
import type { BidderTrust } from './trust';

const WAIT_MS = 5_000;
const ZONES_WAIT_MS = 1_000;

/** Answers other services' questions about bidders. */
@Controller()
export class BiddersController {
  private readonly clustersOf: (account: string) => Cluster[];

  constructor(
    private readonly hosting: Hosting,
    private readonly directory: BidderDirectory,
    private readonly exclusions: ClusterExclusions,
    private readonly trackRecords: TrackRecords,
    private readonly requesters: Requesters,
    private readonly clock: Clock,
  ) {
    this.clustersOf = hosting.clusters.index(({ spec }) => spec.account);
  }

  /** Serves `ebb bidders`: lists the bidders that an account knows, whether each is trusted or excluded, and why. */
  @Handles('ebb.v1.node-market.bidders')
  async bidders({ account }: AboutAccount): Promise<BiddersReply> {
    const { bidders } = await this.directory.latest(account, WAIT_MS);
    const claims = this.clustersOf(account).flatMap(({ spec }) => this.hosting.nodeClaimsOf(spec.id));
    const exclusions = Map.groupBy(exclusionsOf(claims, this.clock.now()), ({ bidder }) => bidder);
    const usable = bidders.filter(({ did, state }) => state === 'trusted' && !exclusions.has(did));
    const checks = await this.checkOfferings(usable, WAIT_MS);
    const reports = bidders.map((trust): BidderReport => {
      const { joinMs, ...counts } = this.trackRecords.of(trust.did);
      const plain = { ...trust, record: { ...counts, joinSeconds: joinMs && Math.round(joinMs / 100) / 10 } };
      if (trust.state !== 'trusted') return plain;
      const excluded = exclusions.get(trust.did)?.slice(-3).map(describeExclusion).join('; and ');
      if (excluded) return { ...plain, state: 'excluded', reason: `It is ${excluded}.` };
      const check = checks[usable.indexOf(trust)];
      if (check && !check.error) return plain;
      const fault = check ? messageOf(check.error).slice(0, 300) : 'its offering could not be read in time';
      return { ...plain, state: 'unreachable', reason: `${trust.reason} But ${fault}.` };
    });
    return { bidders: truncateToFitReply(reports) };
  }

  /** Lists the zones in which a cluster could rent a node now. Each bidder is one zone. */
  @Handles('ebb.v1.node-market.zones')
  async zones({ cluster: { id } }: AboutCluster): Promise<ZonesReply> {
    const cluster = this.hosting.cluster(id);
    if (!cluster) throw new EbbtideError('not-found', `cluster must exist: there is none with id ${id}.`);
    const { bidders, vouchesRead } = await this.directory.known(cluster.spec.account);
    if (!vouchesRead) throw new EbbtideError('unavailable', 'Vouches are still being read.');
    const trusted = bidders.filter(({ state }) => state === 'trusted');
    const checks = await this.checkOfferings(trusted, ZONES_WAIT_MS);
    // An offering that can't be read at the moment is assumed to be usable.
    const usable = trusted.filter((_, index) => !(checks[index]?.error instanceof Invalid));
    const candidates = candidatesFor(
      usable.map(({ did }) => did),
      { shape: undefined, passedOver: [] },
      this.exclusions.of(cluster.spec.account, id),
      this.clock.now(),
    );
    const successRate = (did: string): number => {
      const { stayed, failed } = this.trackRecords.of(did);
      return (stayed + 1) / (stayed + failed + 1);
    };
    const asked = 'ask' in candidates ? candidates.ask : [];
    return { zones: asked.sort((a, b) => successRate(b) - successRate(a)).map(zoneOf) };
  }

  /** Validates each bidder's offering. A result is undefined if the offering could not be read in time. */
  private checkOfferings(
    bidders: BidderTrust[],
    waitMs: number,
  ): Promise<({ error?: unknown } | undefined)[]> {
    const limit = pLimit(16);
    const check = ({ did, foundBy }: BidderTrust): Promise<{ error?: unknown }> =>
      validateOffering(this.requesters.reader, did, { listed: foundBy.includes('configured') }).then(
        () => ({}),
        (error: unknown) => ({ error }),
      );
    const checks = bidders.map((bidder) => within(waitMs, limit(check, bidder)));
    return Promise.all(checks).finally(() => limit.clearQueue());
  }
}
