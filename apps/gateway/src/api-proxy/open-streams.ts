import { Controller, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, standingGrants } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
import { CallerAuthenticator, type Caller } from './caller-authenticator';

/** The limit applies to each cluster on each replica. */
const MAX_OPEN = 2_000;

interface Stream {
  caller: Caller;
  cut(): void;
}

/** Tracks open requests, watches and streams, and closes each one as soon as its caller loses access. */
@Injectable()
export class OpenStreams {
  private readonly streams = new Map<string, Set<Stream>>();
  private readonly controller: Controller;

  constructor(
    private readonly hosting: Hosting,
    private readonly authenticator: CallerAuthenticator,
    private readonly access: AccountAccess,
    log: Log,
  ) {
    const ifOpen = (id: string): string | false => this.streams.has(id) && id;
    this.controller = new Controller(
      {
        name: 'streams',
        for: watch(hosting.clusters, ({ spec }) => ifOpen(spec.id)),
        watches: [
          watch(hosting.nodeClaims, ({ spec }) => ifOpen(spec.cluster.id)),
          watch(access, () => [...this.streams.keys()]),
        ],
        reconcile: (id) => Promise.resolve(this.reconcile(id)),
      },
      log,
      hosting.clock,
    ).start();
  }

  /** Registers a stream. Returns a function to call when it has closed. */
  add(caller: Caller, cut: () => void): () => void {
    const { clusterId, grant, person } = caller;
    const expires = grant?.expiresAt ?? person;
    const stream = { caller, cut };
    const group = this.streams.get(clusterId) ?? new Set();
    if (group.size >= MAX_OPEN)
      throw new EbbtideError('too-many', `A cluster may have at most ${MAX_OPEN} requests and watches open.`);
    this.streams.set(clusterId, group.add(stream));
    if (expires) this.controller.enqueue(clusterId);
    return () => {
      if (!group.delete(stream) || group.size > 0) return;
      this.streams.delete(clusterId);
      // One more reconcile cancels the requeue that was set for the token's expiry.
      if (expires) this.controller.enqueue(clusterId);
    };
  }

  private reconcile(clusterId: string): Requeue {
    const cluster = this.hosting.cluster(clusterId);
    const now = this.hosting.clock.now();
    const streams = [...(this.streams.get(clusterId) ?? [])];
    for (const stream of streams) if (!this.authenticator.hasAccess(stream.caller, now)) stream.cut();
    if (!cluster || !this.streams.has(clusterId)) return undefined;
    const signIns = streams.map(({ caller: { person } }) => person && this.access.tokenOf(person));
    const expiries = [...standingGrants(cluster, now), ...signIns].flatMap((each) =>
      each?.expiresAt ? Date.parse(each.expiresAt) : [],
    );
    return expiries.length > 0 ? { at: Math.min(...expiries) } : undefined;
  }
}
