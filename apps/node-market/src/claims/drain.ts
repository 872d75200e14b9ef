import { ifAbsent, KubeError, Nodes, pathOf, Pods, type KubeClient } from '@ebbtide/controller-kit';
import { nameOf as podName, Roles, whyPinned } from '@ebbtide/planner';
import { ANNOTATIONS, type NodeClaimStatus } from '@ebbtide/sdk';
import type { Node, Pod } from 'kubernetes-types/core/v1';
import { podsOn } from './node-removal';

export type DrainMode = NonNullable<NodeClaimStatus['drain']>['mode'];

/** `waiting` is for what may clear by itself, such as a disruption budget that is spent. */
export type DrainResult = { is: 'empty' } | { is: 'waiting' | 'kept'; reason: string };

/** One pass of a drain. It cordons the node and then reads its pods, since one may have been bound after the decision. */
export async function drain(api: KubeClient, name: string, mode: DrainMode): Promise<DrainResult> {
  const node = await api.get(Nodes, { name });
  if (!node) return { is: 'empty' };
  if (!node.spec?.unschedulable) await setCordon(api, node, true);
  const pods =
    mode === 'Force' ? [] : (await podsOn(api, name)).filter((pod) => new Roles({}).of(pod) === 'demand');
  const [first] = pods;
  if (!first) return { is: 'empty' };
  if (mode === 'IfEmpty') return { is: 'kept', reason: `It took pod ${podName(first)}.` };

  const staying = pods.filter(({ metadata }) => !metadata?.deletionTimestamp);
  const pinned = mode === 'Evict' ? staying.map(whyPinned).find(Boolean) : undefined;
  if (pinned) return { is: 'kept', reason: pinned };
  const refusals = await Promise.all(
    staying.map((pod) =>
      mode === 'Deadline' ? api.delete(Pods, pod.metadata ?? {}).then(() => undefined) : evict(api, pod),
    ),
  );
  return (
    refusals.find((each) => each?.is === 'kept') ??
    refusals.find(Boolean) ?? { is: 'waiting', reason: `Pod ${podName(first)} is ending.` }
  );
}

/** Lifts a cordon only if it is ours. The annotation says so, also after a restart. */
export async function uncordon(api: KubeClient, name: string): Promise<void> {
  const node = await api.get(Nodes, { name });
  if (node?.metadata?.annotations?.[ANNOTATIONS.cordoned] !== undefined) await setCordon(api, node, false);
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

/** Resolves to the refusal, if there is one. */
async function evict(api: KubeClient, pod: Pod): Promise<DrainResult | undefined> {
  const { namespace, name, uid } = pod.metadata ?? {};
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    return void (await api
      .call('POST', pathOf(Pods, { namespace, name }, 'eviction'), { body })
      .catch(ifAbsent));
  } catch (error) {
    if (!(error instanceof KubeError) || error.status > 500) throw error;
    const reason = `Pod ${podName(pod)} can't be evicted: ${error.message.replace(/^.*?: /, '').slice(0, 300)}`;
    return { is: error.status === 429 || error.status === 409 ? 'waiting' : 'kept', reason };
  }
}
