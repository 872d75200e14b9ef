import type { ServerResponse } from 'node:http';
import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, refOf, type Cluster, type ClusterChange } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Access } from '../accounts/access';
import type { Person } from '../keys/tokens';

const KEEP_ALIVE_MS = 15_000;
const MAX_FOLLOWERS = 100;
/** A reader that falls this far behind is cut off. */
const BACKLOG_LIMIT_BYTES = 2 ** 22;

/** Pushes each change of a cluster and its claims to those who follow it, as JSON lines. */
@Injectable()
export class ChangeStreams {
  private readonly followers = new Map<string, Map<ServerResponse, Person>>();

  constructor(
    private readonly hosting: Hosting,
    private readonly access: Access,
  ) {
    access.onChange(() => {
      for (const group of this.followers.values())
        for (const [response, person] of group) if (!access.stands(person)) response.destroy();
    });
    hosting.clusters.onChange((cluster, { deleted }) =>
      this.broadcast(cluster.spec.id, deleted ? { type: 'deleted' } : { type: 'cluster', cluster }),
    );
    hosting.claims.onChange(
      (claim, { deleted }) => deleted || this.broadcast(claim.spec.cluster.id, { type: 'claim', claim }),
    );
  }

  requireRoom({ spec }: Cluster): void {
    if ((this.followers.get(spec.id)?.size ?? 0) >= MAX_FOLLOWERS)
      throw new EbbtideError('too-many', `At most ${MAX_FOLLOWERS} may follow one cluster at once.`);
  }

  open(cluster: Cluster, person: Person, response: ServerResponse): void {
    if (response.destroyed) return;
    const { id } = cluster.spec;
    const group = this.followers.get(id) ?? new Map<ServerResponse, Person>();
    this.followers.set(id, group.set(response, person));
    const keepAlive = setInterval(() => {
      if (!this.access.stands(person)) response.destroy();
      else if (!response.writableEnded) response.write('\n');
    }, KEEP_ALIVE_MS);
    response.once('close', () => {
      clearInterval(keepAlive);
      if (group.delete(response) && group.size === 0) this.followers.delete(id);
    });
    response.writeHead(200, { 'content-type': 'application/x-ndjson', 'cache-control': 'no-store' });
    send(response, { type: 'cluster', cluster: this.hosting.cluster(id) ?? cluster });
    for (const claim of this.hosting.claimsOf(id)) send(response, { type: 'claim', claim });
    // It may have gone between the read and now, and then no change will come.
    this.hosting.confirmCluster(refOf(cluster)).then(
      (present) => present ?? send(response, { type: 'deleted' }),
      () => response.destroy(),
    );
  }

  private broadcast(id: string, change: ClusterChange): void {
    for (const response of this.followers.get(id)?.keys() ?? []) send(response, change);
  }
}

function send(response: ServerResponse, change: ClusterChange): void {
  if (response.writableEnded) return;
  response.write(`${JSON.stringify(change)}\n`);
  if (change.type === 'deleted') response.end();
  else if (response.writableLength > BACKLOG_LIMIT_BYTES) response.destroy();
}
