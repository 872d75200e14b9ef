import {
  deletePod,
  markDisrupted,
  Nodes,
  Pods,
  type Disruption,
  type KubeClient,
} from '@ebbtide/controller-kit';
import { isFinished } from '@ebbtide/pods';
import type { Pod } from 'kubernetes-types/core/v1';

/**
 * Deletes the Node of a guest that is gone, and force-deletes its pods so that their controllers replace them at once.
 */
export async function removeNode(api: KubeClient, name: string, disruption: Disruption): Promise<void> {
  await api.delete(Nodes, { name });
  // Finished pods stay, because someone may still want to read their status.
  const stranded = (await podsOn(api, name)).filter((pod) => !isFinished(pod));
  await Promise.all(stranded.map((pod) => deletePod(api, pod, disruption, 0)));
}

/**
 * Sets DisruptionTarget on the pods of a guest that is about to end, because its kubelet may still report them as
 * failed.
 */
export async function markPodsOn(api: KubeClient, node: string, disruption: Disruption): Promise<void> {
  await Promise.all((await podsOn(api, node)).map((pod) => markDisrupted(api, pod, disruption)));
}

export async function podsOn(api: KubeClient, node: string): Promise<Pod[]> {
  return (await api.list(Pods, { fieldSelector: `spec.nodeName=${node}` })).items;
}
