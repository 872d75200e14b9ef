import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import type { Clock } from '@ebbtide/clock';
import { fenced, pollUntil } from '@ebbtide/concurrency';
import {
  Controller,
  LeaseHolder,
  type ControllerSpec,
  type KubeClient,
  type Reconcile,
} from '@ebbtide/controller-kit';
import { EbbtideError } from '@ebbtide/sdk';
import type { Log } from './log';
import { counter, gauge, histogram } from './metrics';
import type { ServiceSettings } from './settings';
import { traced } from './trace';

/** The hook is called once, when this replica first becomes the leader, after its informers have synced. */
export interface OnLeading {
  onLeading(): void;
}

/** How long a leader that is stopping waits for running reconciles. Any reconcile is safe to interrupt. */
const RESIGN_TIMEOUT_MS = 500;

const reconciles = counter('passes_total', 'Reconciles that have finished', ['queue', 'outcome']);
const reconcileSeconds = histogram('pass_seconds', 'How long a reconcile took', ['queue']);

/** Leader election among a service's replicas. An observe-only replica takes no Lease, and always leads. */
export class Leadership implements OnLeading {
  private readonly controllers: { start(): void }[] = [];
  private lease: LeaseHolder | undefined;
  private next = Promise.withResolvers<undefined>();
  private running = 0;
  private resigning = false;

  constructor(
    private readonly service: string,
    private readonly settings: ServiceSettings,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    gauge('leader', 'Whether this replica holds its Lease', [], (set) => set({}, Number(this.holds)));
  }

  get holds(): boolean {
    return this.lease?.holds ?? this.settings.join === 'none';
  }

  /** Whether this replica leads, or has seen another one lead. */
  get hasSeenLeader(): boolean {
    return this.holds || this.lease?.hasSeenLiveHolder === true;
  }

  get problem(): string | undefined {
    return this.lease?.failure && `The leader election Lease can't be written: ${this.lease.failure}`;
  }

  /** Joins the election. Call it after the service listens: the identity includes the port, which makes it unique. */
  campaign(api: KubeClient, onLost: () => void): void {
    const { join, namespace, listen, leaseDurationMs: durationMs } = this.settings;
    if (join === 'none') return;
    const scope = join === 'all' ? '' : `-${digestOf(`${join.namespace}/${join.name}`)}`;
    const identity = `${hostname()}_${listen.host}:${listen.port}`;
    const options = { namespace, name: `ebbtide-${this.service}${scope}`, identity, durationMs };
    const held = (): void => {
      this.next.resolve(undefined);
      this.next = Promise.withResolvers();
    };
    this.lease = new LeaseHolder(api, options, this.log, { held, lost: onLost }, this.clock);
  }

  async whenHeld(): Promise<void> {
    while (!this.holds || this.resigning) await this.next.promise;
  }

  /** Runs work that only the leader may do. Once the Lease may have expired, the work's writes and commands throw. */
  act<T>(work: () => T): T {
    const check = (): void => {
      if (!this.holds)
        throw new EbbtideError('unavailable', `This replica of ${this.service} does not hold its Lease.`);
    };
    check();
    return fenced(check, work);
  }

  /** Declares, in a constructor, a controller that starts when this replica leads and pauses while it does not. */
  controller<R = string>(spec: ControllerSpec<R>): Controller<R> {
    const controller = new Controller(spec, this.log, this.clock, (reconcile) =>
      this.asLeader(spec.name, reconcile),
    );
    this.controllers.push(controller);
    return controller;
  }

  onLeading(): void {
    for (const controller of this.controllers) controller.start();
  }

  private asLeader(name: string, reconcile: Reconcile): Reconcile {
    return async (key) => {
      await this.whenHeld();
      const stopTimer = reconcileSeconds.startTimer({ queue: name });
      let outcome = 'failed';
      this.running++;
      try {
        // One reconcile can handle changes from several traces, so it does not inherit the trace that triggered it.
        const requeue = await traced(undefined, () => this.act(() => reconcile(key)));
        outcome = 'done';
        return requeue;
      } finally {
        this.running--;
        stopTimer();
        reconciles.inc({ queue: name, outcome });
      }
    };
  }

  async resign(): Promise<void> {
    this.resigning = true;
    await pollUntil(() => this.running === 0, { timeoutMs: RESIGN_TIMEOUT_MS, intervalMs: 5 });
    await this.lease?.release();
  }
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
