import { Tenants, type Tenant } from '@ebbtide/hosting';
import { compactHeap } from '@ebbtide/processes';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { CachedPods } from '../cached-pods';
import { PodCount } from './pod-count';

/** Long enough for a new plan to replace the last one, which refers to the pods that have gone. */
const DELAY_MS = 10_000;

/** Gives memory back after many pods have gone. V8 collects only when its heap grows, so it would keep that memory. */
@Injectable()
export class HeapShrinker implements OnLeading {
  private readonly pods = new PodCount();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly tenants: Tenants,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    this.tenants.onConnect((tenant) => this.countPodsOf(tenant));
  }

  private countPodsOf(tenant: Tenant): void {
    const pods = tenant.watch(CachedPods);
    let counted = 0;
    const recount = (now: number): void => {
      this.pods.add(now - counted);
      counted = now;
      if (!this.pods.hasFallen) return;
      this.pods.resetPeak();
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.shrink(), DELAY_MS);
    };
    pods.onChange(() => recount(pods.size));
    void tenant.closed.then(() => recount(0));
  }

  private shrink(): void {
    const [started, before] = [performance.now(), process.memoryUsage.rss()];
    compactHeap();
    const [tookMs, after] = [Math.round(performance.now() - started), process.memoryUsage.rss()];
    this.log.info({ tookMs, before, after }, 'The heap was compacted, because many pods have gone');
  }
}
