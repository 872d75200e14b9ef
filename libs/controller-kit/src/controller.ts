import type { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import pLimit from 'p-limit';
import type { Logger } from './logger';
import { paced } from './paced';
import type { Requests, Source } from './sources';
import { WorkQueue, type Reconcile } from './work-queue';

/** What a reconciler owns and watches, like controller-runtime's `For(…).Watches(…)`. `R` is a request. */
export interface ControllerSpec<R = string> {
  /** The `queue` label of its logs and metrics. */
  name: string;
  /** The objects that it reconciles. Without it, only `enqueue` and `watches` start a reconcile. */
  for?: Source<R>;
  /** Anything else whose change can make one of them need a reconcile. */
  watches?: Source<R>[];
  /** The key to reconcile for a request, or false to ignore the request. By default, a request is its own key. */
  keyOf?: (request: R) => string | false;
  reconcile: Reconcile;
  /** By default, all keys are reconciled at once. A limit lets one key's slow reconcile delay the others. */
  maxConcurrent?: number;
  /** Keys for which this returns the same value are reconciled one at a time. */
  serializeBy?: (key: string) => string;
  /** The pause after each reconcile of a key, for a reconcile whose cost grows with the size of the cluster. */
  minIntervalMs?: (key: string) => number;
}

/** Feeds a reconciler's work queue from the sources that it declares. */
export class Controller<R = string> {
  private readonly queue: WorkQueue;

  /** `around` wraps each reconcile, outside the spec's limits. */
  constructor(
    private readonly spec: ControllerSpec<R>,
    log: Logger,
    clock: Clock,
    around: (reconcile: Reconcile) => Reconcile = (reconcile) => reconcile,
  ) {
    this.queue = new WorkQueue(spec.name, log, around(withLimits(spec, clock)), clock);
  }

  /** Subscribes to the sources. Call it once. */
  start(): this {
    for (const source of [this.spec.for, ...(this.spec.watches ?? [])])
      source?.((requests) => this.enqueue(requests));
    return this;
  }

  enqueue(requests: Requests<R>): void {
    if (requests === false || requests === undefined) return;
    const { keyOf = String } = this.spec;
    for (const request of [requests].flat() as R[]) {
      const key = keyOf(request);
      if (key !== false) this.queue.add(key);
    }
  }

  stop(): void {
    this.queue.stop();
  }
}

function withLimits<R>(
  { reconcile, serializeBy, maxConcurrent, minIntervalMs }: ControllerSpec<R>,
  clock: Clock,
): Reconcile {
  const mutex = new KeyedMutex();
  const serialized: Reconcile = serializeBy
    ? (key) => mutex.run(serializeBy(key), () => reconcile(key))
    : reconcile;
  const limit = maxConcurrent && pLimit(maxConcurrent);
  const limited: Reconcile = limit ? (key) => limit(serialized, key) : serialized;
  return minIntervalMs ? paced(minIntervalMs, limited, clock) : limited;
}
