import { whyNotAtOnce } from '@ebbtide/pods';
import type { Pod } from 'kubernetes-types/core/v1';
import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1';
import { ensure } from '../ensure';
import type { Volumes } from '../pods/volumes';

/**
 * Why a budget would stall the drain of these pods of one node, if they share a durable volume. None of their
 * replacements can start until all have left, so the budget must let them go at once.
 */
export function whySharersStay(
  pods: readonly Pod[],
  budgets: readonly PodDisruptionBudget[],
  volumes: Volumes,
): string | undefined {
  if (budgets.length === 0) return undefined;
  const users = new Map<string, Pod[]>();
  for (const pod of pods.filter(({ metadata }) => !metadata?.deletionTimestamp))
    for (const { key } of volumes.durableClaimsOf(pod)) ensure(users, key, () => []).push(pod);
  for (const [claim, sharers] of users) {
    const refusal = sharers.length > 1 && whyNotAtOnce(sharers, budgets);
    if (refusal)
      return `The pods that share the PersistentVolumeClaim ${claim} must move together. ${refusal}`;
  }
  return undefined;
}
