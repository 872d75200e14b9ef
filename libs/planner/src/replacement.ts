import { getsSuccessor, whyBudgeted, whyNotAtOnce, type Pod } from '@ebbtide/pods';
import type { PodIndex } from './pod-index';
import { dueNodes } from './due-nodes';
import { headroomOf, type Placement } from './placement';
import { canMountDurable } from './pods/durable';
import { roundPrice, type ClusterState, type ExistingNode } from './state';
import { whySharersStay } from './volumes/budgets';

export interface Release {
  node: string;
  reason: string;
  evict?: boolean;
  /** Evict its pods without starting their replacements first, since there would be no room for those. */
  atOnce?: boolean;
}

/** A node to rent, to take over the work of others. */
export interface Successor {
  shape: string;
  zone?: string;
  replaces: string[];
  reason: string;
}

export interface Replacements {
  successor?: Successor;
  release: Release[];
  /** By node name: its part in a replacement under way. Such a node is neither released as idle nor consolidated. */
  notes: Map<string, string>;
  /** By node name: when its expiry or fault makes it need a successor. */
  dueAt: Map<string, number>;
  /** By node name: why its pods keep it from being replaced now. */
  obstacles: Map<string, string>;
  /** A node whose replacement can't be rented, and which can't be released either. These pods are evicted if they fit on other nodes. */
  partial?: { release: Release; pods: Pod[] };
}

export const OUTDATED = "It dates from before the cluster's last upgrade or change of CA.";

/**
 * Replaces expiring, faulty and outdated nodes one at a time, and completes the replacements that consolidation began.
 * The successor is Ready before the old node drains. It may exceed max-nodes by one, but never max-price.
 */
export function planReplacements(
  state: ClusterState,
  podIndex: PodIndex,
  { rent, assigned, limited }: Pick<Placement, 'rent' | 'assigned' | 'limited'>,
  now: number,
): Replacements {
  const { nodes } = state;
  const { demandPods, spare, volumes, whyPinned } = podIndex;
  const due = dueNodes(nodes, podIndex);
  const pinOf = ({ name }: ExistingNode): string | undefined =>
    due.has(name) ? due.get(name)?.pin : demandPods.get(name)?.values().map(whyPinned).find(Boolean);
  // When to rent the node's replacement. That is delayed while none of its pods could move there.
  const successorAt = ({ name, fault, expiry, kept }: ExistingNode): number | undefined => {
    const { isAllPinned, movesOnlyUnstarted } = due.get(name) ?? {};
    const movesNothing = isAllPinned === true || (movesOnlyUnstarted && now < (kept?.until ?? 0));
    if (movesNothing && limited?.limit !== 'max-nodes') return expiry?.lastCall;
    return fault ? Math.min(now, expiry?.replaceAt ?? now) : expiry?.replaceAt;
  };
  const dueAt = new Map(nodes.map((node) => [node.name, successorAt(node) ?? Infinity]));
  const timeOf = ({ name }: ExistingNode): number => dueAt.get(name) ?? Infinity;
  const expires = (node: ExistingNode): boolean => timeOf(node) <= now;
  const obstacles = obstaclesOf(state, podIndex);
  const isStale = (node: ExistingNode): boolean => node.outdated === true && !obstacles.has(node.name);
  const why = (node: ExistingNode): string =>
    node.fault ??
    (due.has(node.name) ? `Its contract ends at ${new Date(node.expiry?.at ?? 0).toISOString()}.` : OUTDATED);
  // All nodes become outdated at once, so one that holds only spare capacity is replaced too, and not just released.
  const isUsed = (node: ExistingNode): boolean =>
    demandPods.has(node.name) ||
    (isStale(node) && !expires(node) && Boolean(assigned.get(node.name)?.length));
  const mayDrain = (node: ExistingNode): boolean =>
    node.state !== 'draining' &&
    (!pinOf(node) || Boolean(due.get(node.name)?.movable.length)) &&
    (node.kept?.until ?? 0) <= now;
  const hasDurableVolumes = ({ name }: ExistingNode): boolean =>
    demandPods.get(name)?.some((pod) => volumes.durablePvcsOf(pod).length > 0) ?? false;
  const replacements: Replacements = { release: [], notes: new Map(), dueAt, obstacles };

  for (const { name, fault, kept } of nodes)
    if (fault) obstacles.set(name, `${fault} ${due.get(name)?.pin ?? kept?.reason ?? ''}`.trim());

  /** These nodes failed to drain although their successors are Ready, so other replacements don't wait for them. */
  const undrainable = new Set<ExistingNode>();
  for (const successor of nodes.filter((node) => node.state !== 'draining' && node.replaces && !node.fault)) {
    for (const old of nodes.filter(({ name }) => successor.replaces?.includes(name))) {
      const mustGo = expires(old) || isStale(old);
      const wasKept = (old.kept?.until ?? 0) > (successor.requestedAt ?? 0);
      if (mustGo && wasKept && successor.state === 'ready') undrainable.add(old);
      // A consolidation is optional, so it is abandoned once anything has blocked it.
      const givenUp =
        !mustGo &&
        (pinOf(old) !== undefined || wasKept || (!canMountDurable(successor) && hasDurableVolumes(old)));
      if (old.state !== 'draining' && (givenUp || (!isUsed(old) && (mustGo || spare.length === 0)))) continue;
      replacements.notes.set(
        successor.name,
        `It is to take over from ${successor.replaces?.join(', ') ?? 'another node'}.`,
      );
      const note = pinOf(old) ?? old.kept?.reason ?? `It is drained once ${successor.name} is Ready.`;
      replacements.notes.set(old.name, old.fault ? `${old.fault} ${note}` : note);
      const reason =
        mustGo || old.outdated ? why(old) : `Its pods move to ${successor.name}, which costs less.`;
      if (successor.state === 'ready' && mayDrain(old))
        replacements.release.push({ node: old.name, reason, evict: true });
    }
  }

  const expiring = nodes.filter(expires).sort((a, b) => timeOf(a) - timeOf(b));
  const stale = nodes.filter((node) => isStale(node) && !expires(node) && !replacements.notes.has(node.name));
  for (const node of [...expiring, ...stale])
    if (node.state === 'ready' && !isUsed(node))
      replacements.release.push({ node: node.name, reason: why(node) });
  const unstarted = expiring.filter(
    (node) =>
      isUsed(node) &&
      due.get(node.name)?.movesOnlyUnstarted &&
      mayDrain(node) &&
      !replacements.notes.has(node.name),
  );
  for (const node of unstarted)
    replacements.release.push({ node: node.name, reason: why(node), evict: true });
  // An expiring node never waits for an outdated one. An outdated one waits until all other replacements are complete.
  const settled =
    replacements.notes.size === 0 &&
    nodes.every((node) => node.state === 'ready' || (node.state === 'draining' && !node.outdated));
  const drainable = expiring.filter((node) => !undrainable.has(node));
  if (rent.length > 0 || drainable.some(({ name }) => replacements.notes.has(name))) return replacements;
  const queue = [...drainable, ...(settled ? stale : [])].filter(
    (node) => isUsed(node) && !unstarted.includes(node),
  );
  const headroom = headroomOf(state);
  const drainPartly = (old: ExistingNode): void => {
    const pods = due.get(old.name)?.movable ?? [];
    if (pods.length > 0 && mayDrain(old))
      replacements.partial ??= { release: { node: old.name, reason: why(old), evict: true }, pods };
  };
  // A pod that may not be evicted can keep a faulty node until its contract ends. Only one replacement at a time may
  // exceed max-nodes, so this node's replacement would block those of all other nodes until then.
  const wouldBlockOthers = (old: ExistingNode): boolean =>
    headroom.nodes === 0 &&
    pinOf(old) !== undefined &&
    now < (old.expiry?.replaceAt ?? Infinity) &&
    nodes.some((other) => other !== old && timeOf(other) < (old.expiry?.deadline ?? Infinity));
  for (const old of queue) {
    if (old.state === 'draining') break;
    const shape = state.shapes.find(({ name }) => name === old.shape.name);
    if (shape && shape.pricePerHour <= roundPrice(headroom.price) && !wouldBlockOthers(old)) {
      if (headroom.nodes < 0) drainPartly(old);
      else
        replacements.successor = {
          shape: shape.name,
          // Zones are known only where some pod's rules name them. Otherwise any bidder will do.
          zone: state.zones?.find((zone) => zone === old.zone),
          replaces: [old.name],
          reason: `It replaces ${old.name}. ${why(old)}`,
        };
      break;
    }
    const stall = pinOf(old) ?? whyStalls(old, state, podIndex);
    if (stall) {
      obstacles.set(
        old.name,
        `${old.fault ?? ''} No replacement can be rented while it runs. ${stall}`.trim(),
      );
      if (pinOf(old) ?? old.fault) drainPartly(old);
      continue;
    }
    if (!mayDrain(old)) break;
    if (!queue.some(({ state: own }) => own === 'draining'))
      replacements.release.push({
        node: old.name,
        reason: `${why(old)} No replacement can be rented while it runs, so it is released first.`,
        evict: true,
        atOnce: true,
      });
    break;
  }
  return replacements;
}

/**
 * Why a disruption budget would stall the drain of a node that has no successor. Its pods may have nowhere to run until
 * it is gone, so no budget recovers meanwhile. If they do fit on other nodes, a consolidation moves them.
 */
function whyStalls(
  { name }: ExistingNode,
  { nodes, budgets = [] }: ClusterState,
  { bound, demandPods, roles }: PodIndex,
): string | undefined {
  // The budget of a pod annotated `ebbtide.dev/not-demand` blocks a drain only while another node is Ready.
  const isAlone = !nodes.some((other) => other.name !== name && other.state === 'ready');
  const pods = (isAlone ? demandPods : bound).get(name) ?? [];
  return whyNotAtOnce(
    // No budget protects a pod that is Pending.
    pods.filter(
      (pod) =>
        roles.of(pod) !== 'daemon' && !pod.metadata?.deletionTimestamp && pod.status?.phase !== 'Pending',
    ),
    budgets,
  );
}

/** Why each outdated node can't be drained. A successor for such a node would be paid for until the node expires. */
function obstaclesOf(
  { nodes, budgets = [] }: ClusterState,
  { demandPods, roles, volumes, whyPinned }: PodIndex,
): Map<string, string> {
  const whyBlocked = (pod: Pod): string | undefined =>
    whyPinned(pod) ?? whyBudgeted(pod, budgets, getsSuccessor(pod, roles));
  const obstacles = new Map<string, string>();
  for (const { name } of nodes.filter(({ outdated }) => outdated)) {
    const pods = demandPods.get(name) ?? [];
    const obstacle = pods.values().map(whyBlocked).find(Boolean) ?? whySharersStay(pods, budgets, volumes);
    if (obstacle) obstacles.set(name, obstacle);
  }
  return obstacles;
}
