import { conditionOf } from '@ebbtide/hosting';
import type { Cluster, Explanation } from '@ebbtide/sdk';
import { withQuotaReason } from './plan-report.reconciler';

interface Obstacles {
  overQuota?: string;
  retryAt?: number;
}

/** The plan's waiting pods. A pod that the plan would rent a node for says so only if nothing holds the rental back. */
export function waitingPods(
  pods: Explanation['pods'],
  { overQuota, retryAt }: Obstacles,
  cluster: Cluster | undefined,
): Explanation['pods'] {
  const backoff = cluster && conditionOf(cluster, 'NodeProvisionBackoff');
  const delayed =
    retryAt && backoff
      ? {
          next: `Renting is backing off. ${backoff.message.slice(0, 400)}`,
          at: new Date(retryAt).toISOString(),
        }
      : {};
  return withQuotaReason(pods, overQuota).map((pod) =>
    pod.cause === 'Renting' ? { ...pod, ...delayed } : pod,
  );
}
