import { isNodeReady, Nodes, type KubeClient } from '@ebbtide/controller-kit';
import { ANNOTATIONS } from '@ebbtide/sdk';
import type { Node } from 'kubernetes-types/core/v1';

export function cordonOf(node: Node | undefined): 'ours' | 'theirs' | undefined {
  if (!node?.spec?.unschedulable) return undefined;
  return node.metadata?.annotations?.[ANNOTATIONS.cordoned] === undefined ? 'theirs' : 'ours';
}

export async function cordon(api: KubeClient, node: Node): Promise<void> {
  if (!node.spec?.unschedulable) await setCordon(api, node, true);
}

/** Uncordons the node only if node-market cordoned it. An annotation records that, so it survives a restart. */
export async function uncordon(api: KubeClient, node: Node): Promise<void> {
  if (node.metadata?.annotations?.[ANNOTATIONS.cordoned] !== undefined) await setCordon(api, node, false);
}

/** Reads the latest version of a Node and passes it to `change`, unless the Node is gone. */
export async function changeNode(api: KubeClient, name: string, change: typeof cordon): Promise<void> {
  const node = await api.get(Nodes, { name });
  if (node) await change(api, node);
}

/** The names of the nodes that are Ready and not cordoned. */
export async function schedulableNodes(api: KubeClient): Promise<Set<string | undefined>> {
  const { items } = await api.list(Nodes);
  const schedulable = items.filter((node) => isNodeReady(node) && !node.spec?.unschedulable);
  return new Set(schedulable.map(({ metadata }) => metadata?.name));
}

async function setCordon(api: KubeClient, { metadata = {} }: Node, on: boolean): Promise<void> {
  await api.patch(Nodes, metadata, {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      annotations: { [ANNOTATIONS.cordoned]: on ? 'true' : null },
    },
    spec: { unschedulable: on || null },
  });
}
