import { LABELS } from '../names';
import { toMillis, toUnits } from '../quantity';
import type { Cluster, ClusterRef } from './cluster';
import type { KubeObject } from './kind';
import type { NodeClaim, Step } from './node-claim';
import type { Shape } from './shape';

export function isDeleting(object: KubeObject): boolean {
  return object.metadata?.deletionTimestamp !== undefined;
}

export function refOf(cluster: Cluster): ClusterRef {
  return { namespace: cluster.metadata.namespace, name: cluster.metadata.name, id: cluster.spec.id };
}

/** Whether the cluster may hold nodes. */
export function isInService(cluster: Cluster): boolean {
  return cluster.spec.running && !isDeleting(cluster) && cluster.status.phase !== 'Draining';
}

export function isLive(claim: NodeClaim): boolean {
  return ['Pending', 'Running', 'Draining'].includes(claim.status.phase);
}

/** Whether the claim's node is ours to use: it is live, and its teardown has not started. */
export function isHeld(claim: NodeClaim): boolean {
  return isLive(claim) && claim.status.teardown === undefined;
}

/** What names a claim's guest in its contract, its provider id and its tunnel. It outlasts an adoption. */
export function rentalUid({ metadata, spec }: NodeClaim): string {
  return spec.adopts ?? metadata.uid;
}

/** The sequence number of the newest claim, which a provision command must name. */
export function lastSequence(claims: readonly NodeClaim[]): number {
  return claims.reduce((last, claim) => Math.max(last, claim.spec.sequence), 0);
}

/** When a step was taken, in milliseconds since the epoch. */
export function timeOfStep(status: { steps?: Step[] }, name: Step['step']): number | undefined {
  const found = status.steps?.find(({ step }) => step === name);
  return found && Date.parse(found.at);
}

/** What a node of this shape gives to pods: thousandths of a core, bytes, and pods. */
export function allocatable(shape: Shape): { cpu: number; memory: number; pods: number } {
  return {
    cpu: shape.cpu * 1_000 - toMillis(shape.reserved?.cpu ?? 0),
    memory: toUnits(shape.memory) - toUnits(shape.reserved?.memory ?? 0),
    pods: shape.pods,
  };
}

/** The labels that every node of this shape carries. */
export function shapeLabels(shape: Shape): Record<string, string> {
  return { ...shape.labels, [LABELS.instanceType]: shape.name };
}
