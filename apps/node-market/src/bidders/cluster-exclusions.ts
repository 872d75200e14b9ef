import { Clock } from '@ebbtide/clock';
import { Hosting } from '@ebbtide/hosting';
import type { NodeClaim } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { exclusionsOf, type Exclusion } from './exclusions';

/**
 * Finds the bidders that a cluster avoids. A guest's architecture excludes its bidder for all of the account's
 * clusters, but not for other accounts, to which the bidder may give other machines.
 */
@Injectable()
export class ClusterExclusions {
  private readonly unsupportedIn: (account: string) => NodeClaim[];

  constructor(
    private readonly hosting: Hosting,
    private readonly clock: Clock,
  ) {
    this.unsupportedIn = hosting.nodeClaims.index(({ spec, status }) =>
      status.unsupportedArchitecture ? spec.account : [],
    );
  }

  of(account: string, clusterId: string): Exclusion[] {
    return exclusionsOf(
      [...this.hosting.nodeClaimsOf(clusterId), ...this.unsupportedIn(account)],
      this.clock.now(),
    );
  }
}
