import type { Clock } from '@ebbtide/clock';
import {
  deletePod,
  isNodeReady,
  ifNotAdmitted,
  Nodes,
  type Disruption,
  type KubeClient,
} from '@ebbtide/controller-kit';
import { controllerOf, createdAt, isFinished } from '@ebbtide/pods';
import { GROUP, isDeleting } from '@ebbtide/sdk';
import type { Node, Pod, Taint } from 'kubernetes-types/core/v1';

// Rejected writes are ignored here. The backend of an admission webhook may already have been drained, and that must
// not keep the node rented.

/** DaemonSet pods tolerate a cordon, so this taint is needed to keep them from being recreated. */
export const RELEASING_TAINT = `${GROUP}/releasing`;
/** The longest that a node stays rented only to wait for its DaemonSet pods to stop. */
const STOP_LIMIT_MS = 600_000;

/** Deletes the DaemonSets' pods among these, with their grace periods. Resolves to whether one is still stopping. */
export async function stopDaemons(
  api: KubeClient,
  node: Node,
  pods: readonly Pod[],
  disruption: Disruption,
  clock: Clock,
): Promise<boolean> {
  const daemons = pods.filter((pod) => controllerOf(pod)?.kind === 'DaemonSet' && !isFinished(pod));
  if (daemons.length === 0 || !isNodeReady(node)) return false;
  const taintedAt = Date.parse(
    (taintOf(node) ?? (await addTaint(api, node, clock.now()).catch(ifNotAdmitted)))?.timeAdded ?? '',
  );
  if (!(clock.now() < taintedAt + STOP_LIMIT_MS)) return false;
  // A pod that was created after the taint tolerates it, so deleting that pod would only recreate it.
  const earlier = daemons.filter((pod) => createdAt(pod) < taintedAt);
  return stopPods(api, earlier, disruption, clock);
}

/** Deletes pods, with their grace periods. Resolves to whether one is still stopping. */
export async function stopPods(
  api: KubeClient,
  pods: readonly Pod[],
  disruption: Disruption,
  clock: Clock,
): Promise<boolean> {
  const stopping = await Promise.all(
    pods.map(async (pod) =>
      isDeleting(pod)
        ? Date.parse(pod.metadata?.deletionTimestamp ?? '') > clock.now()
        : deletePod(api, pod, disruption).then(() => true, ifNotAdmitted),
    ),
  );
  return stopping.includes(true);
}

/** Removes the taint after a drain is abandoned, so that DaemonSets recreate their pods. */
export async function allowDaemons(api: KubeClient, node: Node): Promise<void> {
  if (taintOf(node)) await setTaint(api, node, undefined);
}

function taintOf({ spec }: Node): Taint | undefined {
  return spec?.taints?.find(({ key }) => key === RELEASING_TAINT);
}

async function addTaint(api: KubeClient, node: Node, now: number): Promise<Taint> {
  // Rounded down, because the API server stores whole seconds.
  const timeAdded = new Date(Math.floor(now / 1_000) * 1_000).toISOString();
  const taint = { key: RELEASING_TAINT, effect: 'NoSchedule', timeAdded };
  await setTaint(api, node, taint);
  return taint;
}

async function setTaint(
  api: KubeClient,
  { metadata = {}, spec }: Node,
  taint: Taint | undefined,
): Promise<void> {
  const others = spec?.taints?.filter(({ key }) => key !== RELEASING_TAINT) ?? [];
  await api.patch(Nodes, metadata, {
    metadata: { resourceVersion: metadata.resourceVersion },
    spec: { taints: taint ? [...others, taint] : others },
  });
}
