import { canRecreate, Pods, recreatePod } from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import type { Pod } from 'kubernetes-types/core/v1';
import { COMPONENT } from '../../settings';

/** Recreates a pod that never started, so that it is scheduled to the node to which its volume is attached. */
export async function reschedule(
  tenant: Tenant,
  cached: Pod,
  attachedTo: string,
  now: string,
): Promise<void> {
  const { api } = tenant;
  const { namespace, name, uid } = cached.metadata ?? {};
  const pod = await api.get(Pods, { namespace, name });
  // If the pod can't be recreated, the kubelet's Event says why it is waiting.
  if (!pod || pod.metadata?.uid !== uid || pod.status?.phase !== 'Pending' || !canRecreate(pod)) return;
  const notice = {
    reason: 'Rescheduled',
    message: `The pod shares a volume that is attached to the node ${attachedTo}, so it is recreated to run there.`,
  };
  await recreatePod(api, pod, { ...notice, lastTransitionTime: now });
  await tenant.recordEvent(COMPONENT, { apiVersion: 'v1', kind: 'Pod', namespace, name, uid }, notice);
}
