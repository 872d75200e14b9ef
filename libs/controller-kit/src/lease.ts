import type { Clock } from '@ebbtide/clock';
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
  /** Must be unique among running processes. A restarted process with the same identity takes the Lease over at once. */
  identity: string;
  /** Must be a whole number of seconds. */
  durationMs: number;
}

export interface LeaseEvents {
  /** Called when the Lease is acquired, and after each renewal. */
  held(): void;
  /** Called when another process has held the Lease since this one did, so this one's in-memory state is stale. */
  lost(): void;
}

/** The interval between renewals of a Lease, and between retries of a failed write. */
export function retryPeriodMs(durationMs: number): number {
  return (durationMs * 2) / 15;
}

/** The holder acts for only this fraction of the duration. The rest allows for writes in flight and clock drift. */
const ACTING_FRACTION = 2 / 3;

/**
 * Acquires a Lease when it is free, and renews it. Expiry is timed from when this process saw the Lease change, so the
 * clocks of different machines are never compared.
 */
export class LeaseHolder {
  /** The error message of the last write, if it failed. */
  failure: string | undefined;
  /** Whether this process has seen another one write the Lease. A holder's name alone may be that of a dead process. */
  hasSeenLiveHolder = false;
  private readonly informer: Informer<Lease>;
  private readonly queue: WorkQueue;
  /** This and `heldByOtherUntil` are `performance.now()` values. */
  private renewedAt = -Infinity;
  private heldByOtherUntil = 0;
  /** The Lease's `leaseTransitions` when this process acquired it. */
  private term: number | undefined;
  private writing: Promise<unknown> | undefined;
  private ended = false;

  constructor(
    private readonly api: KubeClient,
    private readonly options: LeaseOptions,
    log: Logger,
    private readonly events: LeaseEvents,
    private readonly clock: Clock,
  ) {
    const { namespace, name, identity } = options;
    this.informer = new Informer(api, Leases, log, clock, {
      namespace,
      fieldSelector: `metadata.name=${name}`,
    });
    this.queue = new WorkQueue('lease', log, () => this.reconcile(), clock);
    // If the Lease is deleted, we still wait until it would have expired, because its holder may not have
    // seen the deletion yet.
    this.informer.onChange(({ spec = {} }, { previous }) => {
      const isHeldByOther = spec.holderIdentity && spec.holderIdentity !== identity;
      if (isHeldByOther && previous && previous.spec?.renewTime !== spec.renewTime)
        this.hasSeenLiveHolder = true;
      this.heldByOtherUntil = isHeldByOther
        ? performance.now() + (spec.leaseDurationSeconds ?? 0) * 1_000
        : 0;
      if (this.term !== undefined && (isHeldByOther || spec.leaseTransitions !== this.term)) this.lose();
      this.queue.add(name);
    });
    this.informer.onCurrent(() => {
      // The holder could not renew while the API server was unreachable, so it gets a full duration again. Its own
      // duration may be longer than ours, so the wait is never shortened.
      if (this.heldByOtherUntil > 0)
        this.heldByOtherUntil = Math.max(this.heldByOtherUntil, performance.now() + options.durationMs);
      this.queue.add(name);
    });
  }

  /** Computed from the time of the last renewal, so that it is false as soon as a long-paused process resumes. */
  get holds(): boolean {
    return !this.ended && performance.now() < this.renewedAt + this.options.durationMs * ACTING_FRACTION;
  }

  /** Stops permanently. If this process holds the Lease, it frees it for another replica. */
  async release(): Promise<void> {
    const wasEnded = this.ended;
    this.ended = true;
    this.queue.stop();
    await this.writing?.catch(() => undefined);
    const lease = this.informer.get(keyOf(this.options));
    this.informer.stop();
    if (!wasEnded && lease?.spec?.holderIdentity === this.options.identity)
      await this.write(lease, { holderIdentity: '' }).catch(() => undefined);
  }

  private async reconcile(): Promise<Requeue> {
    const retryMs = retryPeriodMs(this.options.durationMs);
    const waitMs = Math.max(this.heldByOtherUntil, this.renewedAt + retryMs) - performance.now();
    // While its watch is down, a standby can't know whether the holder is still renewing.
    const isWatchDown = this.term === undefined && !this.informer.current;
    if (waitMs > 0 || isWatchDown) {
      this.failure = this.informer.failure;
      return { at: this.clock.now() + (isWatchDown ? retryMs : Math.ceil(waitMs)) };
    }
    try {
      await (this.writing = this.acquireOrRenew());
      this.failure = undefined;
    } catch (error) {
      this.failure = isConflict(error) ? undefined : messageOf(error);
      // The informer's cache may be stale, for example when a write was applied but its response was lost.
      const latest = isConflict(error) && (await this.api.get(Leases, this.options));
      if (latest) this.informer.observe(latest);
    }
    return { at: this.clock.now() + retryMs };
  }

  private async acquireOrRenew(): Promise<void> {
    const { identity, durationMs } = this.options;
    const lease = this.informer.get(keyOf(this.options));
    const startedAt = performance.now();
    const now = this.clock.timestamp().replace('Z', '000Z');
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
    this.informer.observe(written);
    if (this.holds) this.events.held();
  }

  /** Fails with a conflict if the Lease has changed since `lease` was read. */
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
