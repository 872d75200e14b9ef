import type { ServerResponse } from 'node:http';
import { Hosting } from '@ebbtide/hosting';
import { refOf, type Cluster, type ClusterChange } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
import type { Person } from '../accounts/tokens';
import { Subscribers } from './subscribers';

/** Streams each change of a cluster and its NodeClaims to the clients that watch it. */
@Injectable()
export class ChangeStreams {
  private readonly subscribers: Subscribers<ClusterChange>;

  constructor(
    private readonly hosting: Hosting,
    access: AccountAccess,
  ) {
    this.subscribers = new Subscribers(access, 'one cluster');
    hosting.clusters.onChange((cluster, { deleted }) =>
      deleted
        ? this.end(cluster.spec.id)
        : this.subscribers.send(cluster.spec.id, { type: 'cluster', cluster }),
    );
    hosting.nodeClaims.onChange(
      (claim, { deleted }) =>
        deleted || this.subscribers.send(claim.spec.cluster.id, { type: 'claim', claim }),
    );
  }

  open(cluster: Cluster, person: Person, takeOver: () => ServerResponse): void {
    const { id } = cluster.spec;
    this.subscribers.add(id, person, takeOver, [
      { type: 'cluster', cluster: this.hosting.cluster(id) ?? cluster },
      ...this.hosting.nodeClaimsOf(id).map((claim) => ({ type: 'claim' as const, claim })),
    ]);
    // The cluster may have been deleted since it was read, in which case no further change would end the stream.
    this.hosting.confirmCluster(refOf(cluster)).then(
      (present) => present ?? this.end(id),
      () => this.subscribers.disconnect(id),
    );
  }

  private end(id: string): void {
    this.subscribers.send(id, { type: 'deleted' }, 'last');
  }
}
