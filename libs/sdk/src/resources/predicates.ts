import { DEFAULT_DISK } from '../constants';
import { ANNOTATIONS } from '../names';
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

/** Why the cluster can't start or can't rent nodes, or undefined if nothing is wrong. */
export function troubleOf({ status }: Cluster): string | undefined {
  if (status.reason === 'failing' || status.reason === 'quota') return status.message;
  const isBad = ({ type, status: holds }: Condition): boolean =>
    holds === 'True'
      ? type.startsWith('NodeProvision') || type === 'StorageLimited'
      : type === 'TenantBootstrapped';
  return status.conditions?.find(isBad)?.message;
}

/** Whether a sleeping cluster has had a request since it went to sleep, and so is about to wake. */
export function wasUsedInSleep({ status: { usedUntil, asleepSince } }: Cluster): boolean {
  return usedUntil !== undefined && Date.parse(usedUntil) > Date.parse(asleepSince ?? '0');
}

/** When a stored backup was requested, unless one has been taken since. `lastAt` is the time of the newest. */
export function openBackupRequest({ metadata }: Cluster, lastAt: number | undefined): number | undefined {
  const requestedAt = Date.parse(metadata.annotations?.[ANNOTATIONS.backupRequestedAt] ?? '');
  return requestedAt > (lastAt ?? -Infinity) ? requestedAt : undefined;
}

/** The grants that have not expired. */
export function standingGrants({ spec }: Cluster, now: number): Grant[] {
  return spec.grants.filter(({ expiresAt }) => !expiresAt || Date.parse(expiresAt) > now);
}

/** Whether the NodeClaim predates its cluster's last upgrade or CA rotation, so that its node must be replaced. */
export function isOutdated(claim: NodeClaim, cluster: Cluster): boolean {
  return (claim.spec.nodeGeneration ?? 0) < (cluster.status.nodeGeneration ?? 0);
}

export function isLive(claim: NodeClaim): boolean {
  return ['Pending', 'Running', 'Draining'].includes(claim.status.phase);
}

/** Whether the NodeClaim's node can still be used: the NodeClaim is live, and its teardown has not started. */
export function isHeld(claim: NodeClaim): boolean {
  return isLive(claim) && claim.status.teardown === undefined;
}

/** The uid that identifies a guest in its contract, provider id and tunnel. It stays the same when a node is adopted. */
export function rentalUid({ metadata, spec }: NodeClaim): string {
  return spec.adopts ?? metadata.uid;
}

/** The sequence number of the newest NodeClaim, which a provision command must include. */
export function lastSequence(claims: readonly NodeClaim[]): number {
  return claims.reduce((last, claim) => Math.max(last, claim.spec.sequence), 0);
}

/** When a step was taken, in milliseconds since the epoch. */
export function timeOfStep(status: { steps?: Step[] }, name: Step['step']): number | undefined {
  const found = status.steps?.find(({ step }) => step === name);
  return found && Date.parse(found.at);
}

/** What a NodeClaim that is Running waits for, until its Node is first Ready. */
export function waitingFor({ spec, status }: Pick<NodeClaim, 'spec' | 'status'>): string | undefined {
  if (status.phase !== 'Running' || timeOfStep(status, 'ready') !== undefined || spec.adopts)
    return undefined;
  const lastLine = status.agentLog?.lines.at(-1);
  const log = lastLine ? ` Its last log line is: ${lastLine.slice(0, 200)}` : '';
  if (timeOfStep(status, 'joined') !== undefined)
    return `The guest has joined. Waiting for its Node to be Ready.${log}`;
  if (log) return `Waiting for the guest to join.${log}`;
  if (status.joinRefusal)
    return `Waiting for the guest to join. A caller, which may not be the guest, was not admitted. ${status.joinRefusal.reason}`;
  return "Waiting for the bidder's guest to boot, get a workload token and call the gateway.";
}

/** The allocatable resources of a node of this shape: CPU in millicores, and memory and ephemeral storage in bytes. */
export function allocatable(shape: Shape): { cpu: number; memory: number; pods: number; storage: number } {
  return {
    cpu: shape.cpu * 1_000 - toMillis(shape.reserved?.cpu ?? 0),
    memory: toUnits(shape.memory) - toUnits(shape.reserved?.memory ?? 0),
    pods: shape.pods,
    // The file system and the kubelet's eviction threshold take the rest.
    storage: Math.floor(toUnits(shape.disk ?? DEFAULT_DISK) * 0.9),
  };
}
