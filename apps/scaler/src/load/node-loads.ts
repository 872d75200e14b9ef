import { isNodeReady } from '@ebbtide/controller-kit';
import { isFinished, nameOf } from '@ebbtide/pods';
import { allocatable, timeOfStep, type NodeClaim, type NodeLoad } from '@ebbtide/sdk';
import type { Node } from 'kubernetes-types/core/v1';
import { requestedBy } from './load';
import { byUrgency, stateOfPod } from './pod-state';
import type { Snapshot } from './snapshots';

/** These keep the reply within the size limit of a NATS message. */
const SHOWN = { nodes: 100, pods: 25, reasons: 5, reasonLength: 300 };

/** The oldest nodes of these live NodeClaims, each with its state and its pods. */
export function nodeLoadsOf(nodeClaims: readonly NodeClaim[], snapshot: Snapshot): NodeLoad[] {
  const nodes = new Map(snapshot.nodes.map((node) => [node.metadata?.name, node]));
  const byNode = Map.groupBy(
    snapshot.pods.filter((pod) => !isFinished(pod)),
    ({ spec }) => spec?.nodeName,
  );
  const oldest = nodeClaims.toSorted((a, b) => a.spec.sequence - b.spec.sequence).slice(0, SHOWN.nodes);
  return oldest.map((nodeClaim) => {
    const { name } = nodeClaim.metadata;
    const own = byNode.get(name) ?? [];
    const { cpu, memory } = allocatable(nodeClaim.spec.shape);
    const pods = own.map((pod) => ({ pod, ...stateOfPod(pod, snapshot) })).sort(byUrgency);
    return {
      node: name,
      state: stateOfNode(nodeClaim, nodes.get(name)),
      allocatable: { cpu, memory },
      requested: requestedBy(own),
      pods: pods.slice(0, SHOWN.pods).map(({ pod, health, state, reason }, index) => ({
        pod: nameOf(pod),
        phase: pod.status?.phase?.slice(0, 20) ?? 'Pending',
        ...requestedBy([pod]),
        health,
        state,
        reason: index < SHOWN.reasons ? reason?.slice(0, SHOWN.reasonLength).toWellFormed() : undefined,
      })),
      morePods: own.length > SHOWN.pods ? own.length - SHOWN.pods : undefined,
    };
  });
}

export function countCordoned(nodeClaims: readonly NodeClaim[], { nodes }: Snapshot): number {
  const running = new Set(
    nodeClaims.flatMap(({ metadata, status }) => (status.phase === 'Running' ? metadata.name : [])),
  );
  return nodes.filter(({ metadata, spec }) => spec?.unschedulable && running.has(metadata?.name ?? ''))
    .length;
}

function stateOfNode({ status }: NodeClaim, node: Node | undefined): NodeLoad['state'] {
  if (status.phase === 'Draining') return 'Draining';
  if (!isNodeReady(node)) return timeOfStep(status, 'ready') === undefined ? 'Starting' : 'NotReady';
  return node?.spec?.unschedulable ? 'Cordoned' : 'Ready';
}
