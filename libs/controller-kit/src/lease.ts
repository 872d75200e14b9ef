import { messageOf } from '@ebbtide/sdk';
import type { Lease } from 'kubernetes-types/coordination/v1';
import type { KubeClient } from './client';
import { isConflict } from './errors';
import { Informer, keyOf } from './informer';
import { Leases } from './kinds';
import type { Logger } from './logger';
import { pathOf } from './paths';
import { WorkQueue, type Requeue } from './work-queue';

export interface LeaseOptions {
  namespace: string;
  name: string;
  /** No two live processes share one. A successor that has its predecessor's takes over at once. */
  identity: string;
  /** Whole seconds. */
  durationMs: number;
}

export interface LeaseEvents {
  /** Also after each renewal. */
  held(): void;
  /** Another process has held it since this one did, so what this one remembers is out of date. */
  lost(): void;
}

/** How often a Lease is renewed, and a failed write of it repeated. */
export function retryPeriodMs(durationMs: number): number {
  return (durationMs * 2) / 15;
}

/** The rest of the duration is for writes that are under way, and for clocks that run at different speeds. */
const ACTING_SHARE = 2 / 3;

/** Takes a Lease when it is free, and keeps it. It compares no clocks: each process times what it saw itself. */
export class LeaseHolder {
  /** Why the last write failed, until one works. */
  failure: string | undefined;
  private readonly watched: Informer<Lease>;
  private readonly queue: WorkQueue;
  /** Times are those of `performance.now()`. */
  private renewedAt = -Infinity;
  private othersUntil = 0;
  /** The Lease's count of transitions when this process took it. */
  private term: number | undefined;
  private writing: Promise<unknown> | undefined;
  private ended = false;

  constructor(
    private readonly api: KubeClient,
    private readonly options: LeaseOptions,
    log: Logger,
    private readonly events: LeaseEvents,
  ) {
    const { namespace, name, identity } = options;
    this.watched = new Informer(api, Leases, log, { namespace, fieldSelector: `metadata.name=${name}` });
    this.queue = new WorkQueue('lease', log, () => this.pass());
    // A Lease that was deleted keeps its time: its holder does not know yet.
    this.watched.onChange(({ spec = {} }) => {
      const isOthers = spec.holderIdentity && spec.holderIdentity !== identity;
      this.othersUntil = isOthers ? performance.now() + (spec.leaseDurationSeconds ?? 0) * 1_000 : 0;
      if (this.term !== undefined && (isOthers || spec.leaseTransitions !== this.term)) this.lose();
      this.queue.add(name);
    });
    this.watched.onCurrent(() => {
      // While the API server was away, the holder could not renew either.
      if (this.othersUntil > 0) this.othersUntil = performance.now() + options.durationMs;
      this.queue.add(name);
    });
  }

  /** By the clock alone, so that it is false at once in a process that stood still. */
  get holds(): boolean {
    return !this.ended && performance.now() < this.renewedAt + this.options.durationMs * ACTING_SHARE;
  }

  /** Ends for good. If it holds the Lease, it frees it for the next. */
  async release(): Promise<void> {
    const wasEnded = this.ended;
    this.ended = true;
    this.queue.stop();
    await this.writing?.catch(() => undefined);
    const lease = this.watched.get(keyOf(this.options));
    this.watched.stop();
    if (!wasEnded && lease?.spec?.holderIdentity === this.options.identity)
      await this.write(lease, { holderIdentity: '' }).catch(() => undefined);
  }

  private async pass(): Promise<Requeue> {
    const retryMs = retryPeriodMs(this.options.durationMs);
    const waitMs = Math.max(this.othersUntil, this.renewedAt + retryMs) - performance.now();
    // Without its watch, a standby can't tell a silent holder from its own deafness.
    const isBlind = this.term === undefined && !this.watched.current;
    if (waitMs > 0 || isBlind) {
      this.failure = this.watched.failure;
      return { at: Date.now() + (isBlind ? retryMs : Math.ceil(waitMs)) };
    }
    try {
      await (this.writing = this.takeOrRenew());
      this.failure = undefined;
    } catch (error) {
      this.failure = isConflict(error) ? undefined : messageOf(error);
      // The watch may be behind, as when a write was applied and its answer lost.
      const latest = isConflict(error) && (await this.api.get(Leases, this.options));
      if (latest) this.watched.observe(latest);
    }
    return { at: Date.now() + retryMs };
  }

  private async takeOrRenew(): Promise<void> {
    const { identity, durationMs } = this.options;
    const lease = this.watched.get(keyOf(this.options));
    const startedAt = performance.now();
    const now = new Date().toISOString().replace('Z', '000Z');
    const term = this.term ?? (lease?.spec?.leaseTransitions ?? -1) + 1;
    const written = await this.write(lease, {
      holderIdentity: identity,
      leaseDurationSeconds: durationMs / 1_000,
      leaseTransitions: term,
      renewTime: now,
      ...(this.term === undefined && { acquireTime: now }),
    });
    this.term = term;
    this.renewedAt = startedAt;
    this.watched.observe(written);
    if (this.holds) this.events.held();
  }

  /** A conflict if anyone wrote since `lease` was seen. */
  private write(lease: Lease | undefined, spec: Lease['spec']): Promise<Lease> {
    const { namespace, name, durationMs } = this.options;
    const { apiVersion, kind } = Leases;
    const metadata = lease?.metadata ?? { namespace, name };
    return this.api.call(lease ? 'PUT' : 'POST', pathOf(Leases, lease ? metadata : { namespace }), {
      body: { apiVersion, kind, metadata, spec: { ...lease?.spec, ...spec } },
      signal: AbortSignal.timeout(Math.ceil(durationMs / 3)),
    });
  }

  private lose(): void {
    if (this.ended) return;
    this.ended = true;
    this.queue.stop();
    this.events.lost();
  }
}
