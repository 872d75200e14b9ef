import type { Writable } from 'node:stream';
import { watch, type Controller, type Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, standingGrants } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
import { Groups } from '../groups';
import { CallerAuthenticator, type Caller } from './caller-authenticator';

/** The limit applies to each cluster on each replica. */
const MAX_OPEN = 2_000;

interface Stream {
  caller: Caller;
  client: Writable;
}

/** Tracks open requests, watches and streams, and closes each one as soon as its caller loses access. */
@Injectable()
export class OpenStreams {
  private readonly streams = new Groups<Stream>();
  private readonly controller: Controller;

  constructor(
    private readonly hosting: Hosting,
    private readonly authenticator: CallerAuthenticator,
    private readonly access: AccountAccess,
  ) {
    const ifOpen = (id: string): string | false => this.streams.count(id) > 0 && id;
    this.controller = hosting.onEveryReplica({
      name: 'streams',
      for: watch(hosting.clusters, ({ spec }) => ifOpen(spec.id)),
      watches: [
        watch(hosting.nodeClaims, ({ spec }) => ifOpen(spec.cluster.id)),
        watch(access, () => this.streams.keys()),
      ],
      reconcile: (id) => Promise.resolve(this.reconcile(id)),
    });
  }

  /** Registers a stream. Returns a function to call when it has closed. */
  add(caller: Caller, client: Writable): () => void {
    const { clusterId, grant, person } = caller;
    const expires = grant?.expiresAt ?? person;
    if (this.streams.count(clusterId) >= MAX_OPEN)
      throw new EbbtideError('too-many', `A cluster may have at most ${MAX_OPEN} requests and watches open.`);
    const remove = this.streams.add(clusterId, { caller, client });
    if (expires) this.controller.enqueue(clusterId);
    return () => {
      remove();
      // One more reconcile cancels the requeue that was set for the token's expiry.
      if (expires && this.streams.count(clusterId) === 0) this.controller.enqueue(clusterId);
    };
  }

  private reconcile(clusterId: string): Requeue {
    const cluster = this.hosting.cluster(clusterId);
    const now = this.hosting.clock.now();
    const streams = this.streams.of(clusterId);
    for (const { caller, client } of streams)
      if (!this.authenticator.hasAccess(caller, now)) client.destroy();
    if (!cluster || this.streams.count(clusterId) === 0) return undefined;
    const signIns = streams.map(({ caller: { person } }) => person && this.access.tokenOf(person));
    const expiries = [...standingGrants(cluster, now), ...signIns].flatMap((each) =>
      each?.expiresAt ? Date.parse(each.expiresAt) : [],
    );
    return expiries.length > 0 ? { at: Math.min(...expiries) } : undefined;
  }
}
