import { ifAbsent, isRefusal, KubeError, pathOf, Pods, type KubeClient } from '@ebbtide/controller-kit';
import { nameOf } from '@ebbtide/pods';
import type { Pod } from 'kubernetes-types/core/v1';

/** What blocks a drain. `waiting` may clear by itself, as an exhausted disruption budget does. `kept` will not. */
export interface Obstacle {
  is: 'waiting' | 'kept';
  reason: string;
}

/** Evicts a pod. Resolves to an obstacle if the API server refuses. */
export async function evict(api: KubeClient, pod: Pod, dryRun?: 'dry run'): Promise<Obstacle | undefined> {
  const { namespace, name, uid } = pod.metadata ?? {};
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid }, dryRun: dryRun && ['All'] },
  };
  try {
    return void (await api
      .call('POST', pathOf(Pods, { namespace, name }, 'eviction'), { body })
      .catch(ifAbsent));
  } catch (error) {
    return refusalOf(error, `Pod ${nameOf(pod)} can't be evicted`);
  }
}

/** The API server answers 500 for a pod that two budgets cover, as it does when etcd fails. */
const SEVERAL_BUDGETS = /more than one PodDisruptionBudget/;
/** It answers 403 while the disruption controller has not caught up with a budget's earlier evictions. */
const BUDGET_LAGS = /too many evictions not confirmed|disruptions allowed is negative/;

/** Turns a refusal by the API server into an obstacle. Rethrows any other error, such as a failure of the network or etcd. */
export function refusalOf(error: unknown, what: string): Obstacle {
  if (!(error instanceof KubeError)) throw error;
  const mayClear = error.status === 429 || error.status === 409 || BUDGET_LAGS.test(error.message);
  if (!mayClear && !isRefusal(error) && !SEVERAL_BUDGETS.test(error.message)) throw error;
  const reason = `${what}: ${error.message.replace(/^.*?: /, '').slice(0, 300)}`;
  return { is: mayClear ? 'waiting' : 'kept', reason };
}

/** For `catch`: ignores a write that the cluster's admission policy rejects, and rethrows any other error. */
export function ifRefused(error: unknown): undefined {
  if (!(error instanceof KubeError) || ![400, 403, 422].includes(error.status)) throw error;
}
