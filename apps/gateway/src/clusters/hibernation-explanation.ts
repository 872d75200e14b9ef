import { usedUntil } from '@ebbtide/hosting';
import { idleAfterMsOf, isOverWakeCap, type Cluster, type Explanation } from '@ebbtide/sdk';

type Report = NonNullable<Explanation['hibernation']>;

/** Adds what the gateway knows to the scaler's report, which lists only the use inside the cluster. */
export function explainHibernation(
  cluster: Cluster,
  { hibernation, limits }: Pick<Explanation, 'hibernation' | 'limits'>,
  isReachable: boolean,
  now: number,
): Report | undefined {
  const { name } = cluster.metadata;
  if (hibernation?.state === 'hibernating' && isOverWakeCap(cluster, now)) {
    const suggestion = `Traffic has reached its --max-wakes-per-day, and does not wake it until midnight UTC. \`ebb cluster up ${name}\` wakes it.`;
    return { ...hibernation, suggestion };
  }
  if (!hibernation || hibernation.state === 'hibernating') return hibernation;
  const tracked =
    idleAfterMsOf(cluster) < Infinity ? 'a request to its API, or traffic' : 'a request to its API';
  const use = [...(usedUntil(cluster) > now ? [`It has just had ${tracked}.`] : []), ...hibernation.use];
  const saves =
    hibernation.state === 'off' && isReachable && limits.nodes > 0 && hibernation.use.length === 0;
  const suggestion = saves
    ? `Its nodes cost ${limits.pricePerHour} an hour even while it has no traffic. If it does no work in the background, \`ebb cluster set ${name} --idle-after 15m\` releases them when it is unused, and the next request rents them again.`
    : undefined;
  return { ...hibernation, use, suggestion };
}
