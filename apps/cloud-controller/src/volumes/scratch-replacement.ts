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
 * Takes the next step for a scratch volume whose node is gone. A bound claim can't change its volume, so it is made
 * anew. Its copy waits on the old volume meanwhile, and that goes last, so a restart loses no claim.
 */
export async function replaceScratchVolume(tenant: Tenant, pv: PersistentVolume): Promise<void> {
  const { api } = tenant;
  const { name, uid, resourceVersion, annotations } = pv.metadata ?? {};
  const { claimRef } = pv.spec ?? {};
  const pvc = claimRef?.name ? await api.get(PersistentVolumeClaims, claimRef) : undefined;
  const saved = annotations?.[SUCCESSOR];

  if (pvc && pvc.metadata?.uid === claimRef?.uid) {
    // A claim that its author is deleting gets no successor.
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
    const message = `Its data ended with the node ${nodeOfVolume(pv)}. Its pods start again on an empty volume.`;
    if (next)
      await tenant.tell(COMPONENT, referenceTo(next), { type: 'Warning', reason: 'VolumeLost', message });
    await api.patch(PersistentVolumes, { name }, { metadata: { annotations: { [SUCCESSOR]: null } } });
  }
  // Kubernetes keeps a volume that reads as bound.
  if (pv.status?.phase === 'Bound')
    await api.patch(PersistentVolumes, { name }, { status: { phase: 'Released' } }, 'status');
  if (!isDeleting(pv)) await api.delete(PersistentVolumes, { name, uid });
}

/** They keep the old claim, and no kubelet is left to end them. */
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
  const disruption = { reason: 'NodeLost', message: `Its scratch volume ended with the node ${node}.` };
  await allOf(users.map((pod) => deletePod(api, pod, disruption, 0)));
}

/** A StatefulSet may have made it already, or its namespace may be going. */
function ifExistsOrTerminating(error: unknown): undefined {
  if (
    isConflict(error) ||
    (error instanceof KubeError && (error.absent || error.message.includes('being terminated')))
  )
    return undefined;
  throw error;
}
