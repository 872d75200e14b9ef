import { usedUntil } from '@ebbtide/hosting';
import {
  idleAfterMsOf,
  isHeld,
  isInService,
  isLive,
  lastSequence,
  timeOfStep,
  type Cluster,
  type Hibernation,
  type NodeClaim,
  type Shape,
} from '@ebbtide/sdk';
import { priceOf, type Limits } from '@ebbtide/planner';
import type { Use } from './use';

/** For how long after a wake a node that is still booting counts as use. */
const BOOT_LIMIT_MS = 600_000;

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

/** When an awake cluster hibernates if it gets no more requests. Infinity if it won't. */
export function idleAt(cluster: Cluster, { use, nodeClaims, quietSince }: Observed): number {
  if (!use || use.obstacles.length > 0) return Infinity;
  // A cluster with neither pods nor nodes sleeps in the ordinary way.
  if (!use.hasPods && !nodeClaims.some(isHeld)) return Infinity;
  return Math.max(usedUntil(cluster), quietSince, bootedAt(cluster, nodeClaims)) + idleAfterMsOf(cluster);
}

/**
 * The idle time after a wake starts when its nodes are Ready. Otherwise a client that gives up sooner than a guest boots
 * would have a node rented and released at each try, and never be answered.
 */
function bootedAt({ status }: Cluster, nodeClaims: readonly NodeClaim[]): number {
  const limit = Date.parse(status.wakes?.[0]?.at ?? '') + BOOT_LIMIT_MS;
  // A node that was rented later, for example as a replacement, does not restart the idle time.
  const ofWake = nodeClaims.filter(
    (claim) => isHeld(claim) && Date.parse(claim.metadata.creationTimestamp) < limit,
  );
  return Math.max(0, ...ofWake.map((claim) => Math.min(limit, timeOfStep(claim.status, 'ready') ?? limit)));
}

function whileAwake(cluster: Cluster, observed: Observed): Step {
  const at = idleAt(cluster, observed);
  if (at === Infinity) return { do: 'wait' };
  return observed.now < at ? { do: 'wait', until: at } : { do: 'hibernate' };
}

function whileHibernating({ use, nodeClaims }: Observed): Step {
  if (!use) return { do: 'wait' };
  // For example, a CronJob has started a Job before the control plane could sleep.
  if (use.obstacles[0]) return { do: 'wake', detail: use.obstacles[0] };
  const held = nodeClaims.filter((claim) => isHeld(claim) && !isStoppingPods(claim));
  return held.length > 0 ? { do: 'release', nodeClaims: held } : { do: 'wait' };
}

function whileWaking({ status }: Cluster, { nodes, after }: Hibernation, observed: Observed): Step {
  const { use, nodeClaims } = observed;
  // The gateway holds requests until the wake has finished, so that none reaches a pod that is being stopped.
  if (use) return nodeClaims.some(isStoppingPods) ? { do: 'wait' } : { do: 'finish-wake' };
  // A control plane that may start has passed the account's quota of awake clusters.
  const isStarting = status.phase === 'Initializing' && !status.message;
  if (!isStarting || nodeClaims.some(isLive) || lastSequence(nodeClaims) !== after) return { do: 'wait' };
  const allowed = withinLimits(nodes, observed);
  return allowed.length > 0 ? { do: 'rent', nodes: allowed, after } : { do: 'wait' };
}

/** The shapes and the cluster's limits may have changed while it hibernated. */
function withinLimits(nodes: Hibernation['nodes'], { shapes, limits }: Observed): Hibernation['nodes'] {
  const { maxNodes, maxPricePerHour = Infinity } = limits;
  const chosen: { shape: Shape; node: Hibernation['nodes'][number] }[] = [];
  for (const node of nodes) {
    const shape = shapes.find(({ name }) => name === node.shape);
    if (shape && chosen.length < maxNodes && priceOf([...chosen, { shape }]) <= maxPricePerHour)
      chosen.push({ shape, node });
  }
  return chosen.map(({ node }) => node);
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
