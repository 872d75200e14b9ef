import { allOf } from '@ebbtide/concurrency';
import {
  deletePod,
  ifAbsent,
  isConflict,
  KubeError,
  PersistentVolumeClaims,
  PersistentVolumes,
  Pods,
} from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import { claimNamesOf } from '@ebbtide/pods';
import { isDeleting } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import { COMPONENT } from '../settings';
import { patchIfUnchanged } from '../writes';
import { nodeOfVolume, SUCCESSOR, successorOf } from './scratch';
import { referenceTo } from './steps';

/**
 * Takes the next step in replacing a scratch volume whose node is gone. A bound PVC can't change its PV, so it is
 * recreated. A copy of it is saved in an annotation of the old PV, which is deleted last, so a restart loses no PVC.
 */
export async function replaceScratchVolume(tenant: Tenant, pv: PersistentVolume, now: string): Promise<void> {
  const { api } = tenant;
  const { name, uid, annotations } = pv.metadata ?? {};
  const { claimRef } = pv.spec ?? {};
  const pvc = claimRef?.name ? await api.get(PersistentVolumeClaims, claimRef) : undefined;
  const saved = annotations?.[SUCCESSOR];

  if (pvc && pvc.metadata?.uid === claimRef?.uid) {
    // A PVC that the tenant is deleting is not recreated.
    const successor = isDeleting(pvc) ? undefined : successorOf(pvc);
    if (successor && !saved) {
      const metadata = { annotations: { [SUCCESSOR]: JSON.stringify(successor) } };
      return void (await patchIfUnchanged(tenant, PersistentVolumes, pv, { metadata }));
    }
    if (!isDeleting(pvc)) await api.delete(PersistentVolumeClaims, pvc.metadata ?? {});
    return deletePodsOf(tenant, pvc, nodeOfVolume(pv), now);
  }

  if (saved) {
    const copy = JSON.parse(saved) as PersistentVolumeClaim;
    const next = pvc ?? (await api.create(PersistentVolumeClaims, copy).catch(ifExistsOrTerminating));
    const message = `The volume's data was lost with the node ${nodeOfVolume(pv)}. Its pods start again on an empty volume.`;
    const notice = { type: 'Warning', reason: 'VolumeLost', message } as const;
    if (next) await tenant.recordEvent(COMPONENT, referenceTo(next), notice);
    await api.patch(PersistentVolumes, { name }, { metadata: { annotations: { [SUCCESSOR]: null } } });
  }
  // Kubernetes' protection finalizer keeps a PV for as long as its phase is Bound.
  if (pv.status?.phase === 'Bound')
    await api.patch(PersistentVolumes, { name }, { status: { phase: 'Released' } }, 'status');
  if (!isDeleting(pv)) await api.delete(PersistentVolumes, { name, uid });
}

/** Force-deletes the pods that keep the old PVC from being deleted. No kubelet is left to stop them. */
async function deletePodsOf(
  { api }: Tenant,
  pvc: PersistentVolumeClaim,
  node: string,
  now: string,
): Promise<void> {
  const { namespace, name = '' } = pvc.metadata ?? {};
  const { items } = await api.list(Pods, { namespace, fieldSelector: `spec.nodeName=${node}` });
  const users = items.filter((pod) => claimNamesOf(pod).includes(name));
  const message = `The pod's scratch volume was lost with the node ${node}.`;
  const disruption = { reason: 'NodeLost', message, lastTransitionTime: now };
  await allOf(users.map((pod) => deletePod(api, pod, disruption, 0)));
}

/** A StatefulSet may have recreated the PVC already, or its namespace may be terminating. */
function ifExistsOrTerminating(error: unknown): undefined {
  const isTerminating = error instanceof KubeError && error.message.includes('being terminated');
  return isConflict(error) || isTerminating ? undefined : ifAbsent(error);
}
