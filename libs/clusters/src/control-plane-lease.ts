import { pollUntil } from '@ebbtide/concurrency';
import { ifConflict, Leases, type KubeClient } from '@ebbtide/controller-kit';

// The control-plane service first takes its Lease after the leading gateway has created it. By then the service has
// its RoleBindings where control planes run. And during an upgrade from a release in which the gateway ran the
// control planes, that gateway no longer leads, so two services never run them at once.

const NAME = 'ebbtide-control-plane';

export async function createControlPlaneLease(api: KubeClient, namespace: string): Promise<void> {
  await api.create(Leases, { metadata: { namespace, name: NAME }, spec: {} }).catch(ifConflict);
}

export async function untilControlPlaneLeaseExists(api: KubeClient, namespace: string): Promise<void> {
  const exists = (): Promise<boolean> =>
    api.get(Leases, { namespace, name: NAME }).then(Boolean, () => false);
  await pollUntil(exists, { timeoutMs: Infinity, intervalMs: 200 });
}
