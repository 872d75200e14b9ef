import { DEFAULT_DISK } from '../constants';
import { toMillis, toUnits } from '../quantity';
import type { Cluster, ClusterRef, Condition, Grant } from './cluster';
import type { KubeObject } from './kind';
import type { NodeClaim, Step } from './node-claim';
import type { Shape } from './shape';

export function isDeleting(object: KubeObject): boolean {
  return object.metadata?.deletionTimestamp !== undefined;
}

export function refOf(cluster: Cluster): ClusterRef {
  return { namespace: cluster.metadata.namespace, name: cluster.metadata.name, id: cluster.spec.id };
}

export function isSwitchedOn({ spec }: Cluster): boolean {
  return spec.running && !spec.suspended;
}

/** Whether the cluster may hold nodes. */
export function isInService(cluster: Cluster): boolean {
  return isSwitchedOn(cluster) && !isDeleting(cluster) && cluster.status.phase !== 'Draining';
}

export function isAsleep({ status }: Cluster): boolean {
  return status.reason === 'asleep';
}

/** Why it can't start, or can't rent, if so. */
export function troubleOf({ status }: Cluster): string | undefined {
  if (status.reason === 'failing' || status.reason === 'quota') return status.message;
  const isBad = ({ type, status: holds }: Condition): boolean =>
    holds === 'True'
      ? type.startsWith('NodeProvision') || type === 'StorageLimited'
      : type === 'TenantBootstrapped';
  return status.conditions?.find(isBad)?.message;
}

/** For a cluster that is asleep: whether it is about to wake. */
export function wasUsedInSleep({ status: { usedUntil, asleepSince } }: Cluster): boolean {
  return usedUntil !== undefined && Date.parse(usedUntil) > Date.parse(asleepSince ?? '0');
}

/** The grants that have not expired. */
export function standingGrants({ spec }: Cluster, now: number): Grant[] {
  return spec.grants.filter(({ expiresAt }) => !expiresAt || Date.parse(expiresAt) > now);
}

/** Whether the claim was made before its cluster's last upgrade or new CA, so that its node must be replaced. */
export function isOutdated(claim: NodeClaim, cluster: Cluster): boolean {
  return (claim.spec.nodeGeneration ?? 0) < (cluster.status.nodeGeneration ?? 0);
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

/** What a node of this shape gives to pods: thousandths of a core, bytes, pods, and bytes of ephemeral storage. */
export function allocatable(shape: Shape): { cpu: number; memory: number; pods: number; storage: number } {
  return {
    cpu: shape.cpu * 1_000 - toMillis(shape.reserved?.cpu ?? 0),
    memory: toUnits(shape.memory) - toUnits(shape.reserved?.memory ?? 0),
    pods: shape.pods,
    // The file system and the kubelet's eviction threshold take the rest.
    storage: Math.floor(toUnits(shape.disk ?? DEFAULT_DISK) * 0.9),
  };
}
