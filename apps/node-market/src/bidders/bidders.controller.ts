import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { Invalid, principalsOf } from '@ebbtide/market';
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
import { NodeMarketSettings } from '../settings';
import { candidatesFor } from './candidates';
import { ClusterExclusions } from './cluster-exclusions';
import { BidderDirectory } from './directory';
import { describeExclusion, exclusionsOf } from './exclusions';
import { validateOffering, type Reachable } from './offerings';
import { TrackRecords } from './track-records';
import type { BidderTrust } from './trust';
import { withWillingness } from './willingness';

const WAIT_MS = 5_000;
const ZONES_WAIT_MS = 1_000;

type OfferingCheck = Partial<Reachable> & { error?: unknown };

/** Answers other services' questions about bidders. */
@Controller()
export class BiddersController {
  private readonly clustersOf: (account: string) => Cluster[];

  constructor(
    private readonly settings: NodeMarketSettings,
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
    const [{ bidders }, principals] = await Promise.all([
      this.directory.latest(account, WAIT_MS),
      within(
        WAIT_MS,
        this.principalsOf(account).catch(() => undefined),
      ),
    ]);
    const requester = { account, principals, operator: this.settings.operator };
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
      if (check?.offering) return withWillingness(plain, check.offering, requester);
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

  /** The DID document is read anew, because the account may have associated itself a moment ago. */
  private async principalsOf(account: string): Promise<string[]> {
    const { reader } = this.requesters;
    await reader.identities.resolve(account, 'fresh');
    return principalsOf(reader, account);
  }

  /** Validates each bidder's offering. A result is undefined if the offering could not be read in time. */
  private checkOfferings(bidders: BidderTrust[], waitMs: number): Promise<(OfferingCheck | undefined)[]> {
    const limit = pLimit(16);
    const check = ({ did, foundBy }: BidderTrust): Promise<OfferingCheck> =>
      validateOffering(this.requesters.reader, did, { listed: foundBy.includes('configured') }).catch(
        (error: unknown) => ({ error }),
      );
    const checks = bidders.map((bidder) => within(waitMs, limit(check, bidder)));
    return Promise.all(checks).finally(() => limit.clearQueue());
  }
}
