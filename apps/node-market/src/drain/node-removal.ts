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

/** For a node whose guest is gone. Its pods go at once, so that their controllers make new ones without a wait. */
export async function removeNode(api: KubeClient, name: string, disruption: Disruption): Promise<void> {
  await api.delete(Nodes, { name });
  // A finished pod is a record that someone may still read.
  const stranded = (await podsOn(api, name)).filter((pod) => !isFinished(pod));
  await Promise.all(stranded.map((pod) => deletePod(api, pod, disruption, 0)));
}

/** For a guest that is about to end with its pods. Its kubelet may yet report them as failed. */
export async function markPodsOn(api: KubeClient, node: string, disruption: Disruption): Promise<void> {
  await Promise.all((await podsOn(api, node)).map((pod) => markDisrupted(api, pod, disruption)));
}

export async function podsOn(api: KubeClient, node: string): Promise<Pod[]> {
  return (await api.list(Pods, { fieldSelector: `spec.nodeName=${node}` })).items;
}
