import { whyNotAtOnce, type Pod } from '@ebbtide/pods';
import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1';
import { getOrCreate } from '../collections';
import type { Volumes } from '../pods/volumes';

/**
 * Why a disruption budget would stall the drain of pods that share a durable volume on one node. None of their
 * replacements can start until all have left, so the budget must allow evicting them all at once.
 */
export function whySharersStay(
  pods: readonly Pod[],
  budgets: readonly PodDisruptionBudget[],
  volumes: Volumes,
): string | undefined {
  if (budgets.length === 0) return undefined;
  const users = new Map<string, Pod[]>();
  for (const pod of pods.filter(({ metadata }) => !metadata?.deletionTimestamp))
    for (const { key } of volumes.durablePvcsOf(pod)) getOrCreate(users, key, () => []).push(pod);
  for (const [pvc, sharers] of users) {
    const refusal = sharers.length > 1 && whyNotAtOnce(sharers, budgets);
    if (refusal) return `The pods that share the PersistentVolumeClaim ${pvc} must move together. ${refusal}`;
  }
  return undefined;
}
