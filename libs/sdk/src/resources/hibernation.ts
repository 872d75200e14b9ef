import { parseSleepAfter } from '../duration';
import type { Cluster, Wake } from './cluster';

/** How long the cluster must be unused before it hibernates. Infinity if it hibernates only when it is told to. */
export function idleAfterMsOf({ spec }: Cluster): number {
  return (spec.idleAfter && parseSleepAfter(spec.idleAfter)) || Infinity;
}

/** Whether the cluster is giving up its nodes or has given them up, and nothing has woken it since. */
export function isHibernating({ status: { hibernation } }: Cluster): boolean {
  return hibernation !== undefined && hibernation.wokenAt === undefined;
}

/** Whether anyone on the internet could have caused this wake. Only such wakes are capped. */
export function isTraffic({ cause }: Pick<Wake, 'cause'>): boolean {
  return cause === 'Ingress' || cause === 'LoadBalancer';
}

export function utcDay(now: number): string {
  return new Date(now).toISOString().slice(0, 10);
}

/** How often traffic has woken the cluster on the UTC day of this time. */
export function trafficWakesOn({ status: { trafficWakes } }: Cluster, now: number): number {
  return trafficWakes?.day === utcDay(now) ? trafficWakes.count : 0;
}

export function isOverWakeCap(cluster: Cluster, now: number): boolean {
  return trafficWakesOn(cluster, now) >= (cluster.spec.maxWakesPerDay ?? Infinity);
}
