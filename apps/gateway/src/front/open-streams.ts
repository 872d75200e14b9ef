import { WorkQueue, type Revisit } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { standingGrants } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { stands, type Caller } from './callers';

interface Stream {
  caller: Caller;
  cut(): void;
}

/** The requests, watches and streams that are open. Each is cut as soon as its caller's access ends. */
@Injectable()
export class OpenStreams {
  private readonly streams = new Map<string, Set<Stream>>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly hosting: Hosting,
    log: Log,
  ) {
    this.queue = new WorkQueue('streams', log, (id) => Promise.resolve(this.check(id)));
    const check = (id: string): unknown => this.streams.has(id) && this.queue.add(id);
    hosting.clusters.onChange(({ spec }) => check(spec.id));
    hosting.claims.onChange(({ spec }) => check(spec.cluster.id));
  }

  /** Returns the way to say that it has closed. */
  add(caller: Caller, cut: () => void): () => void {
    const { clusterId, grant } = caller;
    const stream = { caller, cut };
    const group = this.streams.get(clusterId) ?? new Set();
    this.streams.set(clusterId, group.add(stream));
    if (grant?.expiresAt) this.queue.add(clusterId);
    return () => {
      if (!group.delete(stream) || group.size > 0) return;
      this.streams.delete(clusterId);
      // Ends the timer.
      if (grant?.expiresAt) this.queue.add(clusterId);
    };
  }

  private check(clusterId: string): Revisit {
    const cluster = this.hosting.cluster(clusterId);
    const now = Date.now();
    for (const stream of this.streams.get(clusterId) ?? [])
      if (!stands(stream.caller, this.hosting, now)) stream.cut();
    if (!cluster || !this.streams.has(clusterId)) return undefined;
    const expiries = standingGrants(cluster, now).flatMap(({ expiresAt }) =>
      expiresAt ? Date.parse(expiresAt) : [],
    );
    return expiries.length > 0 ? { at: Math.min(...expiries) } : undefined;
  }
}
