import { Nodes, Pods, type KubeClient } from '@ebbtide/controller-kit';
import { isFinished } from '@ebbtide/planner';
import type { Pod } from 'kubernetes-types/core/v1';

/** For a node whose guest is gone. Its pods go at once, so that their controllers make new ones without a wait. */
export async function removeNode(api: KubeClient, name: string): Promise<void> {
  await api.delete(Nodes, { name });
  // A finished pod is a record that someone may still read.
  const stranded = (await podsOn(api, name)).filter((pod) => !isFinished(pod));
  await Promise.all(stranded.map(({ metadata = {} }) => api.delete(Pods, metadata, 0)));
}

export async function podsOn(api: KubeClient, node: string): Promise<Pod[]> {
  return (await api.list(Pods, { fieldSelector: `spec.nodeName=${node}` })).items;
}
