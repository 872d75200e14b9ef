import type { ServerResponse } from 'node:http';
import { Hosting } from '@ebbtide/hosting';
import { refOf, type Cluster, type ClusterChange } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Access } from '../accounts/access';
import type { Person } from '../accounts/tokens';
import { Followers } from './followers';

/** Pushes each change of a cluster and its claims to those who follow it. */
@Injectable()
export class ChangeStreams {
  private readonly followers: Followers<ClusterChange>;

  constructor(
    private readonly hosting: Hosting,
    access: Access,
  ) {
    this.followers = new Followers(access, 'one cluster');
    hosting.clusters.onChange((cluster, { deleted }) =>
      deleted
        ? this.end(cluster.spec.id)
        : this.followers.send(cluster.spec.id, { type: 'cluster', cluster }),
    );
    hosting.claims.onChange(
      (claim, { deleted }) => deleted || this.followers.send(claim.spec.cluster.id, { type: 'claim', claim }),
    );
  }

  open(cluster: Cluster, person: Person, takeOver: () => ServerResponse): void {
    const { id } = cluster.spec;
    this.followers.add(id, person, takeOver, [
      { type: 'cluster', cluster: this.hosting.cluster(id) ?? cluster },
      ...this.hosting.claimsOf(id).map((claim) => ({ type: 'claim' as const, claim })),
    ]);
    // It may have gone between the read and now, and then no change will come.
    this.hosting.confirmCluster(refOf(cluster)).then(
      (present) => present ?? this.end(id),
      () => this.followers.cut(id),
    );
  }

  private end(id: string): void {
    this.followers.send(id, { type: 'deleted' }, 'last');
  }
}
