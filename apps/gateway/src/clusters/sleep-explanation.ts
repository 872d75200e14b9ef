import { hasUnreleasedNodes } from '@ebbtide/clusters';
import { formatAge, isAsleep, type Cluster, type Explanation, type NodeClaim } from '@ebbtide/sdk';

const HIBERNATING =
  'It is hibernating. A request to its API, an Ingress or a load balancer starts its pods again.';

interface Seen {
  now: number;
  /** Infinity if the cluster never sleeps. */
  sleepAfterMs: number;
  claims: readonly NodeClaim[];
  /** The scaler's reasons why the cluster has work. */
  demand: readonly string[];
  /** Undefined unless the scaler has confirmed that the cluster has no work. */
  idleSince: string | undefined;
}

/** Explains why a cluster is awake. It mirrors the conditions under which the control-plane service puts one to sleep. */
export function explainSleep(cluster: Cluster, seen: Seen): NonNullable<Explanation['sleep']> {
  const { now, sleepAfterMs, claims, demand, idleSince } = seen;
  const { usedUntil, upgrade, wakeAt } = cluster.status;
  if (isAsleep(cluster))
    return {
      asleep: true,
      reasons: [
        cluster.status.hibernation ? HIBERNATING : 'Nothing in it can run now. The next request wakes it.',
      ],
      at: wakeAt,
    };
  const isUsed = usedUntil !== undefined && Date.parse(usedUntil) > now;
  const never = sleepAfterMs === Infinity;
  const reasons = [
    ...(never ? ['Its --sleep-after is set to never.'] : []),
    ...(upgrade?.step === 'Starting' ? ['It is being upgraded.'] : []),
    ...(hasUnreleasedNodes(seen) ? ['It holds a node.'] : []),
    ...demand,
    ...(demand.length === 0 && !idleSince ? ['The scaler has not yet reported whether it has work.'] : []),
  ];
  const use = isUsed ? ['Its API has just had a request, or has an open watch or stream.'] : [];
  if (reasons.length > 0) return { asleep: false, reasons: [...reasons, ...use], ...(never && { never }) };
  const times = [usedUntil, idleSince, ...claims.map(({ status }) => status.endedAt)];
  const quietSince = times.reduce((last, time) => Math.max(last, time ? Date.parse(time) : 0), 0);
  const wait = `It sleeps after ${formatAge(sleepAfterMs)} with no node, demand, request or change of its settings, unless a CronJob is about to run.`;
  return { asleep: false, reasons: [...use, wait], at: new Date(quietSince + sleepAfterMs).toISOString() };
}
