import { OwnedClusters, withoutManagedFields } from '@ebbtide/clusters';
import { Hosting, AccountCache } from '@ebbtide/hosting';
import { EbbtideError, parseClusterAddress, type Cluster } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';

/** The clusters that others share with an account. */
@Injectable()
export class Shares {
  readonly sharedWith: (account: string) => Cluster[];

  constructor(
    hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly clusters: OwnedClusters,
  ) {
    this.sharedWith = hosting.clusters.index(({ spec }) =>
      spec.grants.flatMap(({ account }) => account ?? []),
    );
  }

  list(account: string): Cluster[] {
    return this.sharedWith(account).map((cluster) => seenBy(account, cluster));
  }

  /** Finds the account's own cluster, or one that is shared with it. Any other cluster is reported as not found. */
  async visible(account: string, address: string): Promise<Cluster> {
    const { name = '', owner = account } = parseClusterAddress(address) ?? {};
    if (owner === account) return this.clusters.get(account, name);
    const isOwner = (did: string): boolean =>
      did === owner || this.accounts.get(did)?.spec.handle === owner.toLowerCase();
    const [cluster, another] = this.sharedWith(account).filter(
      ({ metadata, spec }) => metadata.name === name && isOwner(spec.account),
    );
    if (!cluster) throw new EbbtideError('not-found', `You have no cluster ${address}.`);
    if (another)
      throw new EbbtideError(
        'conflict',
        `More than one account has used the handle ${owner}. Name the owner by DID instead.`,
      );
    return seenBy(account, cluster);
  }
}

/** Hides other accounts' grants, which only the owner may see. */
export function seenBy(account: string, cluster: Cluster): Cluster {
  const grants = cluster.spec.grants.filter((grant) => grant.account === account);
  return withoutManagedFields({
    ...cluster,
    spec: { ...cluster.spec, grants },
    status: { ...cluster.status, grants: undefined },
  });
}

/** The DIDs of the cluster's owner and of the accounts that it is shared with. */
export function accountsWithAccess(cluster: Cluster | undefined): string[] {
  return cluster
    ? [cluster.spec.account, ...cluster.spec.grants.flatMap(({ account }) => account ?? [])]
    : [];
}
