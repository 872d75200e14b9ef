import { OwnedClusters } from '@ebbtide/clusters';
import { allOf } from '@ebbtide/concurrency';
import { isDeleting, standingGrants, type NarrowToken } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { added } from './grant-limit';
import { grantFor, reaches } from './token-scope';

/** Adds and removes the grants through which a narrow token reaches clusters. */
@Injectable()
export class TokenGrants {
  constructor(private readonly clusters: OwnedClusters) {}

  async add(account: string, token: NarrowToken): Promise<void> {
    const names = token.scope.clusters ?? [];
    // A misspelt name is reported before any cluster is changed.
    for (const name of names) await this.clusters.get(account, name);
    for (const name of names)
      await this.clusters.changeGrants(account, name, (cluster, now) =>
        added(standingGrants(cluster, now), grantFor(token)),
      );
  }

  async remove(account: string, token: NarrowToken): Promise<void> {
    const clusters = await this.clusters.list(account);
    await allOf(
      clusters
        .filter((cluster) => reaches(token, cluster) && !isDeleting(cluster))
        .map(({ metadata }) =>
          this.clusters.changeGrants(account, metadata.name, ({ spec }) =>
            spec.grants.filter(({ id }) => id !== token.id),
          ),
        ),
    );
  }
}
