import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { fenced, pollUntil } from '@ebbtide/concurrency';
import {
  Controller,
  LeaseHolder,
  WorkQueue,
  type Clock,
  type ControllerSpec,
  type KubeClient,
  type Reconcile,
} from '@ebbtide/controller-kit';
import { EbbtideError } from '@ebbtide/sdk';
import type { Log } from './log';
import { counter, gauge, histogram } from './metrics';
import type { ServiceSettings } from './settings';
import { traced } from './trace';

/** A provider that acts. The hook is called once, when this replica first leads and its watched copies have synced. */
export interface OnLeading {
  onLeading(): void;
}

/** How long passes that are under way may delay a hand-over. Each is safe to cut off. */
const LAST_PASSES_MS = 500;

const passes = counter('passes_total', 'Passes of controllers', ['queue', 'outcome']);
const passSeconds = histogram('pass_seconds', 'How long a pass took', ['queue']);

/** Whether this replica is the one that acts. One that only observes needs no Lease, and always leads. */
export class Leadership implements OnLeading {
  private readonly controllers: Controller[] = [];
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

  get problem(): string | undefined {
    return this.lease?.failure && `Its Lease can't be written: ${this.lease.failure}`;
  }

  /** Call it only once the service listens: its port is what keeps two processes from having one identity. */
  campaign(api: KubeClient, onLost: () => void): void {
    const { join, namespace, listen, leaseDurationMs: durationMs } = this.settings;
    if (join === 'none') return;
    const scope = join === 'all' ? '' : `-${digestOf(`${join.namespace}/${join.name}`)}`;
    const identity = `${hostname()}_${listen.host}:${listen.port}`;
    const options = { namespace, name: `ebbtide-${this.service}${scope}`, identity, durationMs };
    this.lease = new LeaseHolder(api, options, this.log, {
      held: () => {
        this.next.resolve(undefined);
        this.next = Promise.withResolvers();
      },
      lost: onLost,
    });
  }

  async whenHeld(): Promise<void> {
    while (!this.holds || this.resigning) await this.next.promise;
  }

  /** Work that only the leader may do. From the moment that the Lease is in doubt, its writes and commands throw. */
  act<T>(work: () => T): T {
    const check = (): void => {
      if (!this.holds)
        throw new EbbtideError('unavailable', `This replica of ${this.service} does not hold its Lease.`);
    };
    check();
    return fenced(check, work);
  }

  /** Declares, in a constructor, a controller that starts when this replica leads and pauses while it does not. */
  controller(spec: ControllerSpec): Controller {
    const controller = new Controller(spec, this.log, this.clock, (reconcile) =>
      this.asLeader(spec.name, reconcile),
    );
    this.controllers.push(controller);
    return controller;
  }

  onLeading(): void {
    for (const controller of this.controllers) controller.start();
  }

  queue(name: string, reconcile: Reconcile): WorkQueue {
    return new WorkQueue(name, this.log, this.asLeader(name, reconcile));
  }

  private asLeader(name: string, reconcile: Reconcile): Reconcile {
    return async (key) => {
      await this.whenHeld();
      const stopTimer = passSeconds.startTimer({ queue: name });
      let outcome = 'failed';
      this.running++;
      try {
        // Whatever caused the pass, it may do the work of several traces.
        const requeue = await traced(undefined, () => this.act(() => reconcile(key)));
        outcome = 'done';
        return requeue;
      } finally {
        this.running--;
        stopTimer();
        passes.inc({ queue: name, outcome });
      }
    };
  }

  async resign(): Promise<void> {
    this.resigning = true;
    await pollUntil(() => this.running === 0, { timeoutMs: LAST_PASSES_MS, intervalMs: 5 });
    await this.lease?.release();
  }
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
