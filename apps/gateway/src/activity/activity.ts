import { setTimeout as sleep } from 'node:timers/promises';
import { keepAwake, sleepAfterMsOf, usedUntil } from '@ebbtide/clusters';
import { pollUntil, within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { isInService, messageOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { GatewaySettings } from '../settings';

const LEASE_MS = { shortest: 2_000, longest: 30_000 };
const TICK_MS = 500;
/** So near to its sleep, a request waits until its use is on record. It also covers clocks that differ. */
const MARGIN_MS = 5_000;
/** A hosting cluster that takes no write puts nothing to sleep either, so a request does not wait for it long. */
const RECORD_LIMIT_MS = 1_000;
const ANSWER_LIMIT_MS = 5_000;
const OTHERS_ANSWERS_MS = 1_000;

/**
 * The use of clusters through this gateway. It is recorded ahead of time in `status.usedUntil`, where every
 * replica sees it: it holds off a sleep, and ends one.
 */
@Injectable()
export class Activity {
  /** By cluster: how many requests, watches and streams are open. */
  private readonly open = new Counts();
  /** By cluster: how many requests the API server has yet to begin answering. */
  readonly unanswered = new Counts();
  private readonly recording = new Map<string, Promise<unknown>>();
  private ticker: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {}

  /** Counts as use until `end` is called. Once `recorded` resolves, the cluster's status says whether it is awake. */
  begin(clusterId: string): { recorded: Promise<unknown> | undefined; end: () => void } {
    this.ticker ??= setInterval(() => this.tick(), TICK_MS);
    return { end: this.open.add(clusterId), recorded: this.renew(clusterId) };
  }

  /** Gives the requests that were sent a moment to be answered, before their API server is stopped. */
  async answered(clusterId: string): Promise<void> {
    const cluster = this.hosting.cluster(clusterId);
    // Another replica's requests can't be counted from here.
    if (this.settings.replicaAddress && cluster && usedUntil(cluster) > this.hosting.clock.now())
      await sleep(OTHERS_ANSWERS_MS);
    await pollUntil(() => this.unanswered.of(clusterId) === 0, { timeoutMs: ANSWER_LIMIT_MS });
  }

  private tick(): void {
    for (const id of this.open.keys()) void this.renew(id);
    if (this.open.keys().length > 0) return;
    clearInterval(this.ticker);
    this.ticker = undefined;
  }

  /** Returns what to wait for, if the cluster might be put to sleep before the write arrives. */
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

class Counts {
  private readonly counts = new Map<string, number>();

  /** Returns the way to take it back, once. */
  add(key: string): () => void {
    this.counts.set(key, (this.counts.get(key) ?? 0) + 1);
    let counted = true;
    return () => {
      if (!counted) return;
      counted = false;
      const left = (this.counts.get(key) ?? 1) - 1;
      if (left > 0) this.counts.set(key, left);
      else this.counts.delete(key);
    };
  }

  of(key: string): number {
    return this.counts.get(key) ?? 0;
  }

  keys(): string[] {
    return [...this.counts.keys()];
  }
}
