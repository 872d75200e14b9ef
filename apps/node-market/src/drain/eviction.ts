import { ifAbsent, KubeError, pathOf, Pods, type KubeClient } from '@ebbtide/controller-kit';
import { nameOf } from '@ebbtide/pods';
import type { Pod } from 'kubernetes-types/core/v1';

/** `waiting` is for what may clear by itself, such as a disruption budget that is spent. */
export interface Obstacle {
  is: 'waiting' | 'kept';
  reason: string;
}

/** Resolves to the refusal, if there is one. */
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

/** Throws what is not the API server's own answer. */
export function refusalOf(error: unknown, what: string): Obstacle {
  if (!(error instanceof KubeError) || error.status > 500) throw error;
  const reason = `${what}: ${error.message.replace(/^.*?: /, '').slice(0, 300)}`;
  return { is: error.status === 429 || error.status === 409 ? 'waiting' : 'kept', reason };
}

/** For `catch`: passes over a write that the tenant's own policy refuses, and throws all else. */
export function ifRefused(error: unknown): undefined {
  if (!(error instanceof KubeError) || ![400, 403, 422].includes(error.status)) throw error;
}
