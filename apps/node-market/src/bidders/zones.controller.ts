import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { Invalid } from '@ebbtide/market';
import { EbbtideError, zoneOf, type AboutCluster, type ZonesReply } from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import pLimit from 'p-limit';
import { Requesters } from '../accounts/requesters';
import { candidatesFor } from './candidates';
import { BidderDirectory } from './directory';
import { exclusionsOf } from './exclusions';
import { validateOffering } from './offerings';
import { TrackRecords } from './track-records';
import type { BidderTrust } from './trust';

const WAIT_MS = 1_000;

/** Lists the zones in which a cluster could rent a node now. Each bidder is one zone. */
@Controller()
export class ZonesController {
  constructor(
    private readonly hosting: Hosting,
    private readonly directory: BidderDirectory,
    private readonly trackRecords: TrackRecords,
    private readonly requesters: Requesters,
    private readonly clock: Clock,
  ) {}

  @Handles('ebb.v1.node-market.zones')
  async zones({ cluster: { id } }: AboutCluster): Promise<ZonesReply> {
    const cluster = this.hosting.cluster(id);
    if (!cluster) throw new EbbtideError('not-found', `cluster must exist: there is none with id ${id}.`);
    const { bidders, vouchesRead } = await this.directory.known(cluster.spec.account);
    if (!vouchesRead) throw new EbbtideError('unavailable', 'Vouches are still being read.');
    const trusted = bidders.filter(({ state }) => state === 'trusted');
    const limit = pLimit(16);
    const closed = await Promise.all(
      trusted.map((bidder) =>
        within(
          WAIT_MS,
          limit(() => this.isClosed(bidder)),
        ),
      ),
    ).finally(() => limit.clearQueue());
    const candidates = candidatesFor(
      trusted.filter((_, index) => !closed[index]).map(({ did }) => did),
      { shape: undefined, passedOver: [] },
      exclusionsOf(this.hosting.nodeClaimsOf(id), this.clock.now()),
      this.clock.now(),
    );
    const successRate = (did: string): number => {
      const { stayed, failed } = this.trackRecords.of(did);
      return (stayed + 1) / (stayed + failed + 1);
    };
    const asked = 'ask' in candidates ? candidates.ask : [];
    return { zones: asked.sort((a, b) => successRate(b) - successRate(a)).map(zoneOf) };
  }

  /** Whether the offering is known to be unusable. One that can't be read at the moment is assumed to be usable. */
  private isClosed({ did, foundBy }: BidderTrust): Promise<boolean> {
    return validateOffering(this.requesters.reader, did, { listed: foundBy.includes('configured') }).then(
      () => false,
      (error: unknown) => error instanceof Invalid,
    );
  }
}
