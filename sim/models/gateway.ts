import { world } from '../world';

/** How long Kubernetes waits for a silent kubelet. */
export const NODE_MONITOR_MS = 40_000;

/** The gateway, as node-market and guests see it. While it is down, no kubelet is heard. */
export class Gateway {
  upSince: string | undefined = new Date().toISOString();

  take(subject: string): object | undefined {
    const { upSince } = this;
    if (!upSince) return undefined;
    if (subject.endsWith('collect-logs')) return { response: { collected: true } };
    const now = new Date().toISOString();
    return { response: subject.endsWith('user-data') ? { userData: '#cloud-config' } : { upSince, now } };
  }

  goDown(forMs: number): void {
    if (!this.upSince) return;
    const { loop, random, guests } = world;
    this.upSince = undefined;
    if (forMs > NODE_MONITOR_MS) loop.after(NODE_MONITOR_MS, () => guests.forEach((guest) => guest.report()));
    loop.after(forMs, () => {
      this.upSince = new Date().toISOString();
      for (const guest of guests) loop.after(random.between(100, 10_000), () => guest.report());
    });
  }
}
