import { allOf } from '@ebbtide/concurrency';
import {
  deletePod,
  isConflict,
  KubeError,
  PersistentVolumeClaims,
  PersistentVolumes,
  Pods,
} from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import { isDeleting } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import { COMPONENT } from '../settings';
import { nodeOfVolume, SUCCESSOR, successorOf } from './scratch';
import { referenceTo } from './steps';

/**
 * Takes the next step in replacing a scratch volume whose node is gone. A bound PVC can't change its PV, so it is
 * recreated. A copy of it is saved in an annotation of the old PV, which is deleted last, so a restart loses no PVC.
 */
export async function replaceScratchVolume(tenant: Tenant, pv: PersistentVolume): Promise<void> {
  const { api } = tenant;
  const { name, uid, resourceVersion, annotations } = pv.metadata ?? {};
  const { claimRef } = pv.spec ?? {};
  const pvc = claimRef?.name ? await api.get(PersistentVolumeClaims, claimRef) : undefined;
  const saved = annotations?.[SUCCESSOR];

  if (pvc && pvc.metadata?.uid === claimRef?.uid) {
    // A PVC that the tenant is deleting is not recreated.
    const successor = isDeleting(pvc) ? undefined : successorOf(pvc);
    if (successor && !saved) {
      const metadata = { resourceVersion, annotations: { [SUCCESSOR]: JSON.stringify(successor) } };
      return void tenant
        .watch(PersistentVolumes)
        .observe(await api.patch(PersistentVolumes, { name }, { metadata }));
    }
    if (!isDeleting(pvc)) await api.delete(PersistentVolumeClaims, pvc.metadata ?? {});
    return deletePodsOf(tenant, pvc, nodeOfVolume(pv));
  }

  if (saved) {
    const next =
      pvc ??
      (await api
        .create(PersistentVolumeClaims, JSON.parse(saved) as PersistentVolumeClaim)
        .catch(ifExistsOrTerminating));
    const message = `The volume's data was lost with the node ${nodeOfVolume(pv)}. Its pods start again on an empty volume.`;
    if (next)
      await tenant.recordEvent(COMPONENT, referenceTo(next), {
        type: 'Warning',
        reason: 'VolumeLost',
        message,
      });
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
  { metadata }: PersistentVolumeClaim,
  node: string,
): Promise<void> {
  const { items } = await api.list(Pods, {
    namespace: metadata?.namespace,
    fieldSelector: `spec.nodeName=${node}`,
  });
  const users = items.filter(({ spec }) =>
    spec?.volumes?.some((each) => each.persistentVolumeClaim?.claimName === metadata?.name),
  );
  const disruption = {
    reason: 'NodeLost',
    message: `The pod's scratch volume was lost with the node ${node}.`,
  };
  await allOf(users.map((pod) => deletePod(api, pod, disruption, 0)));
}

/** A StatefulSet may have recreated the PVC already, or its namespace may be terminating. */
function ifExistsOrTerminating(error: unknown): undefined {
  if (
    isConflict(error) ||
    (error instanceof KubeError && (error.absent || error.message.includes('being terminated')))
  )
    return undefined;
  throw error;
}
