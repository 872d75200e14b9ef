import { setTimeout as sleep } from 'node:timers/promises';
import { keepAwake, sleepAfterMsOf, usedUntil } from '@ebbtide/clusters';
import { pollUntil, within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { isInService, messageOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Groups } from '../groups';
import { GatewaySettings } from '../settings';

/** The range of how far into the future each write moves `status.usedUntil`. */
const LEASE_MS = { shortest: 2_000, longest: 30_000 };
const TICK_MS = 500;
/** If the cluster is this close to sleeping, a request waits until its use is recorded. It also covers clock skew. */
const MARGIN_MS = 5_000;
/** If the hosting cluster accepts no writes, no cluster can be put to sleep either, so a request waits only this long. */
const RECORD_LIMIT_MS = 1_000;
const ANSWER_LIMIT_MS = 5_000;
const OTHERS_ANSWERS_MS = 1_000;

/**
 * Tracks which clusters are in use through this replica. While one is, its `status.usedUntil` is kept a little in the
 * future. That stops the control-plane service from putting it to sleep, and wakes it if it sleeps.
 */
@Injectable()
export class Activity {
  /** The open requests, watches and streams, by cluster id. */
  private readonly open = new Groups<symbol>();
  /** The requests that the API server has not started to answer, by cluster id. */
  readonly unanswered = new Groups<symbol>();
  private readonly recording = new Map<string, Promise<unknown>>();
  private ticker: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {}

  /** Marks the cluster as in use until `end` is called. After `recorded`, its status reliably says whether it is awake. */
  begin(clusterId: string): { recorded: Promise<unknown> | undefined; end: () => void } {
    this.ticker ??= setInterval(() => this.tick(), TICK_MS);
    return { end: this.open.add(clusterId, Symbol()), recorded: this.renew(clusterId) };
  }

  /** Waits briefly for the requests in flight to be answered, before their API server is stopped. */
  async waitForResponses(clusterId: string): Promise<void> {
    const cluster = this.hosting.cluster(clusterId);
    // Other replicas' requests can't be counted from here, so they get a fixed time to finish.
    if (this.settings.replicaAddress && cluster && usedUntil(cluster) > this.hosting.clock.now())
      await sleep(OTHERS_ANSWERS_MS);
    await pollUntil(() => this.unanswered.count(clusterId) === 0, { timeoutMs: ANSWER_LIMIT_MS });
  }

  private tick(): void {
    for (const id of this.open.keys()) void this.renew(id);
    if (this.open.keys().length > 0) return;
    clearInterval(this.ticker);
    this.ticker = undefined;
  }

  /** Extends `usedUntil` if needed. Returns the write only if the cluster might be put to sleep before it completes. */
  private renew(clusterId: string): Promise<unknown> | undefined {
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster || !isInService(cluster) || this.hosting.observeOnly) return undefined;
    const now = this.hosting.clock.now();
    const sleepAfterMs = sleepAfterMsOf(cluster, this.settings);
    const leaseMs = Math.min(LEASE_MS.longest, Math.max(LEASE_MS.shortest, sleepAfterMs / 4));
    if (usedUntil(cluster) - now > leaseMs / 2) return undefined;
    const recorded = this.recording.get(clusterId) ?? this.record(cluster, now + leaseMs);
    return now > usedUntil(cluster) + Math.max(0, sleepAfterMs - MARGIN_MS) ? recorded : undefined;
  }

  private record(cluster: Cluster, untilMs: number): Promise<unknown> {
    const { id } = cluster.spec;
    const written = keepAwake(this.hosting, cluster, untilMs)
      .catch((error: unknown) =>
        this.log.warn({ cluster: id, error: messageOf(error) }, "A cluster's use could not be recorded"),
      )
      .finally(() => this.recording.delete(id));
    const recorded = within(RECORD_LIMIT_MS, written);
    this.recording.set(id, recorded);
    return recorded;
  }
}
