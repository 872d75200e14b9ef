import * as kit from '@ebbtide/controller-kit';
import { controllerOf, namespaceOf, Roles, type Workload } from '@ebbtide/pods';
import type { Kind } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';
import pLimit from 'p-limit';

const OWNER_KINDS: Kind<Workload>[] = [
  kit.ReplicaSets,
  kit.Deployments,
  kit.StatefulSets,
  kit.Jobs,
  kit.CronJobs,
];
const READS_AT_ONCE = 8;

/**
 * Reads the pods' namespaces and owners from the API server, to tell workload pods from helper pods. Throws if a read
 * fails.
 */
export async function readRoles(api: kit.KubeClient, pods: readonly Pod[]): Promise<Roles> {
  const limit = pLimit(READS_AT_ONCE);
  const asked = new Set<string>();
  const ownersOf = async (owned: Pod | Workload): Promise<Workload[]> => {
    const reference = controllerOf(owned);
    const kind = OWNER_KINDS.find((each) => each.kind === reference?.kind);
    if (!reference || !kind || asked.has(reference.uid)) return [];
    asked.add(reference.uid);
    const owner = await limit(() => api.get(kind, { namespace: namespaceOf(owned), name: reference.name }));
    return owner ? [owner, ...(await ownersOf(owner))] : [];
  };
  const [workloads, namespaces] = await Promise.all([
    Promise.all(pods.map(ownersOf)),
    limit.map(new Set(pods.map(namespaceOf)), (name) => api.get(kit.Namespaces, { name })),
  ]);
  return new Roles({
    workloads: workloads.flat(),
    namespaces: namespaces.filter((each) => each !== undefined),
  });
}
