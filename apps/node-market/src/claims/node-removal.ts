import { Nodes, Pods, type KubeClient } from '@ebbtide/controller-kit';
import { isDemand, isFinished } from '@ebbtide/planner';
import { ANNOTATIONS } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';

/**
 * Cordons a node and then reads the cluster again, since a pod may have been bound after the decision.
 * If the node holds work it is put back as it was. Returns whether it is empty.
 */
export async function cordonIfEmpty(api: KubeClient, name: string): Promise<boolean> {
  const node = await api.get(Nodes, { name });
  if (!node) return true;
  const cordon = (on: boolean, resourceVersion?: string): Promise<unknown> =>
    api.patch(
      Nodes,
      { name },
      {
        metadata: { resourceVersion, annotations: { [ANNOTATIONS.cordoned]: on ? 'true' : null } },
        spec: { unschedulable: on || null },
      },
    );
  const ours = !node.spec?.unschedulable || node.metadata?.annotations?.[ANNOTATIONS.cordoned] !== undefined;
  if (!node.spec?.unschedulable) await cordon(true, node.metadata?.resourceVersion);
  if (!(await podsOn(api, name)).some(isDemand)) return true;
  if (ours) await cordon(false);
  return false;
}

/** For a node whose guest is gone. Its pods go at once, so that their controllers make new ones without a wait. */
export async function removeNode(api: KubeClient, name: string): Promise<void> {
  await api.delete(Nodes, { name });
  // A finished pod is a record that someone may still read.
  const stranded = (await podsOn(api, name)).filter((pod) => !isFinished(pod));
  await Promise.all(stranded.map(({ metadata = {} }) => api.delete(Pods, metadata, 0)));
}

async function podsOn(api: KubeClient, node: string): Promise<Pod[]> {
  return (await api.list(Pods, { fieldSelector: `spec.nodeName=${node}` })).items;
}
