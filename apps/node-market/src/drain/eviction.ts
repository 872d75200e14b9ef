import { ifAbsent, KubeError, pathOf, Pods, type KubeClient } from '@ebbtide/controller-kit';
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

/** Turns a refusal by the API server into an obstacle. Rethrows any other error, such as a network failure. */
export function refusalOf(error: unknown, what: string): Obstacle {
  if (!(error instanceof KubeError) || error.status > 500) throw error;
  const reason = `${what}: ${error.message.replace(/^.*?: /, '').slice(0, 300)}`;
  return { is: error.status === 429 || error.status === 409 ? 'waiting' : 'kept', reason };
}

/** For `catch`: ignores a write that the cluster's admission policy rejects, and rethrows any other error. */
export function ifRefused(error: unknown): undefined {
  if (!(error instanceof KubeError) || ![400, 403, 422].includes(error.status)) throw error;
}
