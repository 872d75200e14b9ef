import type { ServerResponse } from 'node:http';
import { Hosting } from '@ebbtide/hosting';
import { refOf, type Cluster, type ClusterChange, type NarrowToken } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
import { isNarrow, reaches, seenByToken } from '../accounts/token-scope';
import type { Person } from '../accounts/tokens';
import { Subscribers } from './subscribers';

/** Streams each change of a cluster and its NodeClaims to the clients that watch it. */
@Injectable()
export class ChangeStreams {
  private readonly subscribers: Subscribers<ClusterChange>;

  constructor(
    private readonly hosting: Hosting,
    private readonly access: AccountAccess,
  ) {
    this.subscribers = new Subscribers(access, 'one cluster');
    hosting.clusters.onChange((cluster, { deleted }) =>
      deleted ? this.end(cluster.spec.id) : this.publish(cluster),
    );
    hosting.nodeClaims.onChange(
      (claim, { deleted }) =>
        deleted || this.subscribers.send(claim.spec.cluster.id, { type: 'claim', claim }),
    );
  }

  open(cluster: Cluster, person: Person, takeOver: () => ServerResponse): void {
    const { id } = cluster.spec;
    const token = this.narrowTokenOf(person);
    const first: ClusterChange[] = [
      { type: 'cluster', cluster: this.hosting.cluster(id) ?? cluster },
      ...this.hosting.nodeClaimsOf(id).map((claim) => ({ type: 'claim' as const, claim })),
    ];
    this.subscribers.add(id, person, takeOver, first, (change) =>
      change.type === 'cluster' ? { ...change, cluster: seenByToken(token, change.cluster) } : change,
    );
    // The cluster may have been deleted since it was read, in which case no further change would end the stream.
    this.hosting.confirmCluster(refOf(cluster)).then(
      (present) => present ?? this.end(id),
      () => this.subscribers.disconnect(id),
    );
  }

  private publish(cluster: Cluster): void {
    this.subscribers.disconnect(cluster.spec.id, (person) => !reaches(this.narrowTokenOf(person), cluster));
    this.subscribers.send(cluster.spec.id, { type: 'cluster', cluster });
  }

  private narrowTokenOf(person: Person): NarrowToken | undefined {
    const token = this.access.tokenOf(person);
    return isNarrow(token) ? token : undefined;
  }

  private end(id: string): void {
    this.subscribers.send(id, { type: 'deleted' }, 'last');
  }
}
