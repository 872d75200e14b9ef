import { within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { isHibernating } from '@ebbtide/sdk';
import { gauge } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import pLimit, { type LimitFunction } from 'p-limit';
import { Groups } from '../groups';
import { GatewaySettings } from '../settings';
import { Activity, type Describe } from './activity';
import { cannotStart, isWaking, whyRefused, type Refusal } from './holding';

/** How many requests and connections one replica holds, by cluster. Each can make it buffer 64 KiB. */
export const MAX_HELD = { perKey: 2_000, inAll: 4_000, guaranteed: 16 } as const;
/** A pod that refused a connection sends no event when it starts to listen. */
const RETRY_MS = 250;
/** Held requests are passed on this many at a time, so that they don't overflow a new pod's listen queue. */
const RELEASE = { atOnce: 32, slotMs: 1_000 };

/** A request to an Ingress, or a connection to a load balancer. */
export interface Visit {
  clusterId: string;
  /** Absent if the visit is not use. */
  describe?: Describe;
  /** `waking` holds it only around a wake. `always` also holds it while an awake cluster has no ready pod. */
  hold: 'always' | 'waking';
  /** A shorter limit than the operator's. */
  holdMs?: number;
  /** `close` ends the use. */
  client: { once(event: 'close', listener: () => void): unknown };
}

interface Waiting {
  changed?: PromiseWithResolvers<undefined>;
  release: LimitFunction;
}

/** Passes traffic to a cluster's pods. It wakes a cluster that hibernates, and holds the traffic until a pod takes it. */
@Injectable()
export class Traffic {
  private readonly held = new Groups<symbol>();
  private readonly waiting = new Map<string, Waiting>();
  private isStopping = false;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly activity: Activity,
  ) {
    hosting.clusters.onChange(({ spec }) => this.notify(spec.id));
    gauge('held_requests', 'Requests and connections that wait for a pod', [], (set) =>
      set({}, this.held.total),
    );
  }

  /** Tries the cluster's held traffic again, because its backends have changed. */
  notify(clusterId: string): void {
    this.waiting.get(clusterId)?.changed?.resolve(undefined);
  }

  /** Refuses what is held, so that its clients can try another replica. */
  stopHolding(): void {
    this.isStopping = true;
  }

  /** Calls `attempt` until it resolves to true. It must resolve to false only if nothing has reached a pod. */
  async serve(visit: Visit, attempt: (wasHeld: boolean) => Promise<boolean>): Promise<Refusal | 'served'> {
    const { clusterId, describe } = visit;
    const { clock } = this.hosting;
    const since = clock.now();
    const holdMs = Math.min(visit.holdMs ?? Infinity, this.settings.requestHoldMs);
    let endUse: (() => void) | undefined;
    let endHold: (() => void) | undefined;
    let isGone = false;
    visit.client.once('close', () => ((isGone = true), endUse?.()));
    // Checked at the last moment, since the cluster may begin to hibernate while this waits for its turn.
    const guarded = async (): Promise<boolean> =>
      !isGone && !this.hosting.cluster(clusterId)?.status.hibernation && attempt(endHold !== undefined);
    try {
      while (!isGone) {
        const [cluster, now] = [this.hosting.cluster(clusterId), clock.now()];
        const refusal = whyRefused(cluster, describe !== undefined, now - since, now);
        if (refusal || !cluster) return refusal ?? 'off';
        if (describe && !endUse) {
          const use = this.activity.begin(clusterId, describe, 'traffic');
          endUse = use.end;
          if (use.recorded) await use.recorded;
        } else if (describe && isHibernating(cluster)) await this.activity.renew(clusterId, describe);

        if (await (endHold ? this.inTurn(clusterId, guarded) : guarded())) return 'served';

        const latest = this.hosting.cluster(clusterId) ?? cluster;
        if (cannotStart(latest)) return 'cannot-start';
        const mayHold = visit.hold === 'always' || isWaking(latest, this.settings.requestHoldMs, now);
        if (!mayHold || this.isStopping) return 'no-backend';
        if (clock.now() - since >= holdMs) return 'timed-out';
        if (!endHold && this.held.isFull(clusterId, MAX_HELD)) return 'full';
        endHold ??= this.held.add(clusterId, Symbol());
        await this.untilChanged(clusterId);
      }
      return 'gone';
    } finally {
      endHold?.();
      if (endHold && this.held.count(clusterId) === 0) this.waiting.delete(clusterId);
    }
  }

  private waitingIn(clusterId: string): Waiting {
    const waiting = this.waiting.get(clusterId) ?? { release: pLimit(RELEASE.atOnce) };
    this.waiting.set(clusterId, waiting);
    return waiting;
  }

  /** All of a cluster's held traffic shares one promise and one timer. */
  private untilChanged(clusterId: string): Promise<unknown> {
    const waiting = this.waitingIn(clusterId);
    if (waiting.changed) return waiting.changed.promise;
    const changed = (waiting.changed = Promise.withResolvers<undefined>());
    const timer = setTimeout(() => changed.resolve(undefined), RETRY_MS);
    void changed.promise.then(() => (clearTimeout(timer), (waiting.changed = undefined)));
    return changed.promise;
  }

  /** A request that a pod is slow to answer gives up its turn after a moment. */
  private inTurn(clusterId: string, attempt: () => Promise<boolean>): Promise<boolean> {
    return new Promise((resolve, reject) => {
      void this.waitingIn(clusterId).release(() => within(RELEASE.slotMs, attempt().then(resolve, reject)));
    });
  }
}
