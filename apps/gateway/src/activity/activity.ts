import { setTimeout as sleep } from 'node:timers/promises';
import { sleepAfterMsOf } from '@ebbtide/clusters';
import { pollUntil, within } from '@ebbtide/concurrency';
import { Hosting, keepAwake, usedUntil, type WakeCause } from '@ebbtide/hosting';
import {
  idleAfterMsOf,
  isAsleep,
  isHibernating,
  isInService,
  messageOf,
  wasUsedInSleep,
  type Cluster,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Groups } from '../groups';
import { GatewaySettings } from '../settings';
import { tracksTraffic } from './holding';

const LEASE_MS = { shortest: 2_000, longest: 30_000 };
const TICK_MS = 500;
/** If the cluster is this close to sleeping, a request waits until its use is recorded. It also covers clock skew. */
const MARGIN_MS = 5_000;
/** If the hosting cluster accepts no writes, no cluster can be put to sleep either, so a request waits only this long. */
const RECORD_LIMIT_MS = 1_000;
const ANSWER_LIMIT_MS = 5_000;
const OTHERS_ANSWERS_MS = 1_000;

/** Describes a request for the cluster's list of wakes. It is called only if the use has to be written. */
export type Describe = () => WakeCause;

/**
 * Tracks which clusters are in use through this replica. While one is, its `status.usedUntil` is kept a little in the
 * future. That stops it from sleeping or hibernating, and wakes it if it does.
 */
@Injectable()
export class Activity {
  /** By cluster id: the open requests, watches and streams of its API, and the open traffic to its pods. */
  private readonly open = { api: new Groups<symbol>(), traffic: new Groups<symbol>() };
  /** The newest of them. */
  private readonly newest = new Map<string, { at: number; describe: Describe }>();
  /** The requests that the API server has not started to answer, by cluster id. */
  readonly unanswered = new Groups<symbol>();
  /** The Ingress requests that a pod is answering, by cluster id. */
  readonly withPods = new Groups<symbol>();
  private readonly recording = new Map<string, Promise<unknown>>();
  private ticker: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {}

  /** Marks the cluster as in use until `end` is called. After `recorded`, its status reliably says whether it is awake. */
  begin(
    clusterId: string,
    describe: Describe,
    kind: 'api' | 'traffic' = 'api',
  ): { recorded: Promise<unknown> | undefined; end: () => void } {
    this.ticker ??= setInterval(() => this.tick(), TICK_MS);
    this.newest.set(clusterId, { at: this.hosting.clock.now(), describe });
    const end = this.open[kind].add(clusterId, Symbol());
    const counts = kind === 'api' || tracksTraffic(this.hosting.cluster(clusterId));
    return { end, recorded: counts ? this.renew(clusterId, describe) : undefined };
  }

  /** Extends `usedUntil` if needed. Returns the write only if the cluster might be put to sleep before it completes. */
  renew(clusterId: string, describe: Describe): Promise<unknown> | undefined {
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster || !isInService(cluster) || this.hosting.observeOnly) return undefined;
    const now = this.hosting.clock.now();
    const unusedMs = Math.min(sleepAfterMsOf(cluster, this.settings), idleAfterMsOf(cluster));
    const leaseMs = Math.min(LEASE_MS.longest, Math.max(LEASE_MS.shortest, unusedMs / 4));
    const wakes = isHibernating(cluster) || (isAsleep(cluster) && !wasUsedInSleep(cluster));
    if (!wakes && usedUntil(cluster) - now > leaseMs / 2) return undefined;
    const recorded = this.recording.get(clusterId) ?? this.record(cluster, now + leaseMs, describe());
    return wakes || now > usedUntil(cluster) + Math.max(0, unusedMs - MARGIN_MS) ? recorded : undefined;
  }

  /** Waits briefly for the requests in flight to be answered, before their API server or their pods are stopped. */
  async waitForResponses(clusterId: string): Promise<void> {
    const cluster = this.hosting.cluster(clusterId);
    const stopsPods = cluster !== undefined && isHibernating(cluster);
    // Another replica's requests can't be counted from here.
    if (
      this.settings.replicaAddress &&
      cluster &&
      (stopsPods || usedUntil(cluster) > this.hosting.clock.now())
    )
      await sleep(OTHERS_ANSWERS_MS);
    await pollUntil(
      () => this.unanswered.count(clusterId) + (stopsPods ? this.withPods.count(clusterId) : 0) === 0,
      {
        timeoutMs: ANSWER_LIMIT_MS,
      },
    );
  }

  private tick(): void {
    for (const [id, { at, describe }] of this.newest) {
      const cluster = this.hosting.cluster(id);
      // `ebb cluster sleep` overrides a watch or a connection that was already open.
      const isOverridden =
        cluster && isHibernating(cluster) && at < Date.parse(cluster.status.hibernation?.since ?? '');
      const usesApi = this.open.api.count(id) > 0;
      if (!usesApi && this.open.traffic.count(id) === 0) this.newest.delete(id);
      else if (!isOverridden && (usesApi || tracksTraffic(cluster))) void this.renew(id, describe);
    }
    if (this.newest.size > 0) return;
    clearInterval(this.ticker);
    this.ticker = undefined;
  }

  private record(cluster: Cluster, untilMs: number, cause: WakeCause): Promise<unknown> {
    const { id } = cluster.spec;
    const written = keepAwake(this.hosting, cluster, untilMs, cause)
      .catch((error: unknown) =>
        this.log.warn({ cluster: id, error: messageOf(error) }, "A cluster's use could not be recorded"),
      )
      .finally(() => this.recording.delete(id));
    const recorded = within(RECORD_LIMIT_MS, written);
    this.recording.set(id, recorded);
    return recorded;
  }
}
