import { usedUntil } from '@ebbtide/hosting';
import {
  idleAfterMsOf,
  isHeld,
  isInService,
  isLive,
  lastSequence,
  type Cluster,
  type Hibernation,
  type NodeClaim,
  type Shape,
} from '@ebbtide/sdk';
import { priceOf, type Limits } from '@ebbtide/planner';
import type { Use } from './use';

export interface Observed {
  now: number;
  nodeClaims: readonly NodeClaim[];
  /** Undefined while the cluster's API server can't be watched. */
  use: Use | undefined;
  /** When the cluster last had an obstacle, changed its settings, or began to be watched. */
  quietSince: number;
  shapes: readonly Shape[];
  limits: Pick<Limits, 'maxNodes' | 'maxPricePerHour'>;
}

export type Step =
  | { do: 'wait'; until?: number }
  | { do: 'hibernate' }
  | { do: 'release'; nodeClaims: NodeClaim[] }
  | { do: 'wake'; detail: string }
  | { do: 'rent'; nodes: Hibernation['nodes']; after: number }
  | { do: 'finish-wake' };

/** Decides the next step of a cluster's hibernation or wake. */
export function nextStep(cluster: Cluster, observed: Observed): Step {
  const { hibernation } = cluster.status;
  if (!isInService(cluster)) return { do: 'wait' };
  if (!hibernation) return whileAwake(cluster, observed);
  return hibernation.wokenAt ? whileWaking(cluster, hibernation, observed) : whileHibernating(observed);
}

/** When a cluster hibernates if nothing uses it. Infinity if it has no --idle-after. */
export function idleAt(cluster: Cluster, quietSince: number): number {
  return Math.max(usedUntil(cluster), quietSince) + idleAfterMsOf(cluster);
}

function whileAwake(cluster: Cluster, { use, quietSince, now }: Observed): Step {
  const at = idleAt(cluster, quietSince);
  // A cluster without pods releases its nodes and sleeps in the ordinary way.
  if (at === Infinity || !use?.hasPods || use.obstacles.length > 0) return { do: 'wait' };
  return now < at ? { do: 'wait', until: at } : { do: 'hibernate' };
}

function whileHibernating({ use, nodeClaims }: Observed): Step {
  if (!use) return { do: 'wait' };
  // For example, a CronJob has started a Job before the control plane could sleep.
  if (use.obstacles[0]) return { do: 'wake', detail: use.obstacles[0] };
  const held = nodeClaims.filter((claim) => isHeld(claim) && !isStoppingPods(claim));
  return held.length > 0 ? { do: 'release', nodeClaims: held } : { do: 'wait' };
}

function whileWaking({ status }: Cluster, { nodes, after }: Hibernation, observed: Observed): Step {
  const { use, nodeClaims, shapes, limits } = observed;
  // The gateway holds requests until the wake has finished, so that none reaches a pod that is being stopped.
  if (use) return nodeClaims.some(isStoppingPods) ? { do: 'wait' } : { do: 'finish-wake' };
  // A control plane that may start has passed the account's quota of awake clusters.
  const isStarting = status.phase === 'Initializing' && !status.message;
  if (!isStarting || nodeClaims.some(isLive) || lastSequence(nodeClaims) !== after) return { do: 'wait' };
  const chosen: { shape: Shape; node: Hibernation['nodes'][number] }[] = [];
  for (const node of nodes) {
    const shape = shapes.find(({ name }) => name === node.shape);
    if (shape && chosen.length < limits.maxNodes && priceOf([...chosen, { shape }]) <= (limits.maxPricePerHour ?? Infinity))
      chosen.push({ shape, node });
  }
  return chosen.length > 0 ? { do: 'rent', nodes: chosen.map(({ node }) => node), after } : { do: 'wait' };
}

function isStoppingPods(claim: NodeClaim): boolean {
  const mode = claim.status.drain?.mode;
  return isHeld(claim) && mode !== undefined && mode !== 'IfEmpty' && mode !== 'Evict';
}

/**
 * The record of a hibernation that starts now. If the tenant has created Nodes of its own, a wake rents nothing until
 * the API server runs, because a new node's name could be taken.
 */
export function hibernationOf(
  nodeClaims: readonly NodeClaim[],
  { busyNodes }: Use,
  nodeNames: readonly (string | undefined)[],
  since: string,
): Hibernation {
  const ours = new Set<string | undefined>(nodeClaims.map(({ metadata }) => metadata.name));
  const busy = nodeClaims.filter((claim) => isHeld(claim) && busyNodes.has(claim.metadata.name));
  return {
    since,
    nodes: nodeNames.every((name) => ours.has(name))
      ? busy.map(({ spec }) => ({ shape: spec.shape.name, zone: spec.zone }))
      : [],
    after: lastSequence(nodeClaims),
  };
}
