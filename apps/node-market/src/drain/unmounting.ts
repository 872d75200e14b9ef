import { deletePod, isNodeReady, Nodes, type Disruption, type KubeClient } from '@ebbtide/controller-kit';
import { isFinished } from '@ebbtide/pods';
import { DURABLE, isDeleting, volumesInUseOn } from '@ebbtide/sdk';
import type { Node, Pod } from 'kubernetes-types/core/v1';
import { podsOn } from './node-removal';

// Data that a pod has written without `fsync` is only in the node's memory until the volume is unmounted. A node that
// still works is therefore torn down only after its volumes are unmounted.

/** The value of `DURABLE.nodeLabel` in place of `true`, while a node's volumes are being unmounted. */
const UNMOUNTING = 'unmounting';

export function mountsVolumes(node: Node | undefined): boolean {
  return isNodeReady(node) && volumesInUseOn(node).length > 0;
}

/**
 * A DaemonSet's new pod tolerates the cordon, and may tolerate every taint. But each durable PersistentVolume's node
 * affinity requires this label to be `true`, and no toleration overrides that.
 */
export async function preventMounts(api: KubeClient, node: Node): Promise<void> {
  // The pods are stopped even if this fails, and the next reconcile tries again.
  await changeLabel(api, node, 'true', UNMOUNTING).catch(() => undefined);
}

export function allowMounts(api: KubeClient, node: Node): Promise<void> {
  return changeLabel(api, node, UNMOUNTING, 'true');
}

async function changeLabel(api: KubeClient, node: Node, from: string, to: string): Promise<void> {
  if (node.metadata?.labels?.[DURABLE.nodeLabel] === from)
    await api.patch(Nodes, node.metadata, { metadata: { labels: { [DURABLE.nodeLabel]: to } } });
}

/** Gracefully deletes the remaining pods that may have a volume mounted. */
export async function stopVolumeUsers(api: KubeClient, node: string, disruption: Disruption): Promise<void> {
  const users = (await podsOn(api, node)).filter(
    (pod) => !isDeleting(pod) && !isFinished(pod) && usesVolume(pod),
  );
  // The cluster's admission policy may reject a deletion. The unmount time-out then ends the wait.
  await Promise.allSettled(users.map((pod) => deletePod(api, pod, disruption)));
}

export function usesVolume({ spec }: Pod): boolean {
  return (
    spec?.volumes?.some(({ persistentVolumeClaim, ephemeral }) => persistentVolumeClaim ?? ephemeral) ?? false
  );
}
