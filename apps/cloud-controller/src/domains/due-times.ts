import type { Clock } from '@ebbtide/clock';
import { every, type Source } from '@ebbtide/controller-kit';
import type { ClusterRequest } from '@ebbtide/hosting';

const SWEEP_MS = 1_000;

/** Requeues keys from one timer. A work queue would keep a timer for each, and so for each cluster that sleeps. */
export class DueTimes {
  private readonly due = new Map<string, { request: ClusterRequest; at: number }>();

  constructor(private readonly clock: Clock) {}

  set(request: ClusterRequest, at: number): undefined {
    this.due.set(request.key, { request, at });
  }

  delete(key: string): undefined {
    this.due.delete(key);
  }

  source(): Source<ClusterRequest> {
    return every(SWEEP_MS, () => {
      const now = this.clock.now();
      const requests = [...this.due.values().filter(({ at }) => at <= now)].map(({ request }) => request);
      for (const { key } of requests) this.due.delete(key);
      return requests;
    });
  }
}
