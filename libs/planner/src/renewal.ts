import { getsSuccessor, whyBudgeted, whyNotAtOnce } from '@ebbtide/pods';
import type { Pod } from 'kubernetes-types/core/v1';
import type { Census } from './census';
import { dueNodes } from './due';
import { headroomOf, type Placement } from './placement';
import { canMountDurable } from './pods/durable';
import { tidy, type ClusterState, type HeldNode } from './state';
import { whySharersStay } from './volumes/budgets';

export interface Release {
  node: string;
  reason: string;
  evict?: boolean;
  /** Its pods get no successors first, since there would be no room for them. */
  atOnce?: boolean;
}

/** A node to rent, to take over the work of others. */
export interface Successor {
  shape: string;
  zone?: string;
  replaces: string[];
  reason: string;
}

export interface Renewal {
  successor?: Successor;
  release: Release[];
  /** By node: what it has to do with a replacement. A node that is named here is left to it. */
  notes: Map<string, string>;
  /** By node: when its expiry or its fault calls for a successor. */
  dueAt: Map<string, number>;
  /** By node: which of its pods keep it from being replaced now. */
  obstacles: Map<string, string>;
  /** A node that can neither get a successor nor go first. It is drained of these pods if they fit on the others. */
  partial?: { release: Release; pods: Pod[] };
}

export const OUTDATED = "It dates from before the cluster's last upgrade or change of CA.";

/**
 * Replaces expiring, faulty and outdated nodes, one at a time, and sees each successor through, whatever it was rented
 * for. The successor is Ready before the old node drains, and may pass the node cap by one but not the budget.
 */
export function renew(
  state: ClusterState,
  census: Census,
  { rent, seated, limited }: Pick<Placement, 'rent' | 'seated' | 'limited'>,
  now: number,
): Renewal {
  const { nodes } = state;
  const { work, spare, volumes, whyPinned } = census;
  const due = dueNodes(nodes, census);
  const pinOf = ({ name }: HeldNode): string | undefined =>
    due.has(name) ? due.get(name)?.pin : work.get(name)?.values().map(whyPinned).find(Boolean);
  // A successor that could take no pod yet would be paid for in vain.
  const successorAt = ({ name, fault, expiry, kept }: HeldNode): number | undefined => {
    const { isAllPinned, movesOnlyUnstarted } = due.get(name) ?? {};
    const movesNothing = isAllPinned === true || (movesOnlyUnstarted && now < (kept?.until ?? 0));
    if (movesNothing && limited?.limit !== 'max-nodes') return expiry?.lastCall;
    return fault ? Math.min(now, expiry?.replaceAt ?? now) : expiry?.replaceAt;
  };
  const dueAt = new Map(nodes.map((node) => [node.name, successorAt(node) ?? Infinity]));
  const timeOf = ({ name }: HeldNode): number => dueAt.get(name) ?? Infinity;
  const expires = (node: HeldNode): boolean => timeOf(node) <= now;
  const obstacles = obstaclesOf(state, census);
  const isStale = (node: HeldNode): boolean => node.outdated === true && !obstacles.has(node.name);
  const why = (node: HeldNode): string =>
    node.fault ??
    (due.has(node.name) ? `Its contract ends at ${new Date(node.expiry?.at ?? 0).toISOString()}.` : OUTDATED);
  // Nodes become outdated all at once, so they must not take the spare capacity with them.
  const isUsed = (node: HeldNode): boolean =>
    work.has(node.name) || (isStale(node) && !expires(node) && Boolean(seated.get(node.name)?.length));
  const mayDrain = (node: HeldNode): boolean =>
    node.state !== 'draining' &&
    (!pinOf(node) || Boolean(due.get(node.name)?.movable.length)) &&
    (node.kept?.until ?? 0) <= now;
  const hasDurableVolumes = ({ name }: HeldNode): boolean =>
    work.get(name)?.some((pod) => volumes.durableClaimsOf(pod).length > 0) ?? false;
  const renewal: Renewal = { release: [], notes: new Map(), dueAt, obstacles };

  for (const { name, fault, kept } of nodes)
    if (fault) obstacles.set(name, `${fault} ${due.get(name)?.pin ?? kept?.reason ?? ''}`.trim());

  /** Their successors are Ready and their drains have failed, so no other node waits for them. */
  const undrainable = new Set<HeldNode>();
  for (const successor of nodes.filter((node) => node.state !== 'draining' && node.replaces && !node.fault)) {
    for (const old of nodes.filter(({ name }) => successor.replaces?.includes(name))) {
      const mustGo = expires(old) || isStale(old);
      const wasKept = (old.kept?.until ?? 0) > (successor.claimedAt ?? 0);
      if (mustGo && wasKept && successor.state === 'ready') undrainable.add(old);
      // A move that can wait is given up once something has stood in its way.
      const givenUp =
        !mustGo &&
        (pinOf(old) !== undefined || wasKept || (!canMountDurable(successor) && hasDurableVolumes(old)));
      if (old.state !== 'draining' && (givenUp || (!isUsed(old) && (mustGo || spare.length === 0)))) continue;
      renewal.notes.set(
        successor.name,
        `It is to take over from ${successor.replaces?.join(', ') ?? 'another node'}.`,
      );
      const note = pinOf(old) ?? old.kept?.reason ?? `It is drained once ${successor.name} is Ready.`;
      renewal.notes.set(old.name, old.fault ? `${old.fault} ${note}` : note);
      const reason =
        mustGo || old.outdated ? why(old) : `Its pods move to ${successor.name}, which costs less.`;
      if (successor.state === 'ready' && mayDrain(old))
        renewal.release.push({ node: old.name, reason, evict: true });
    }
  }

  const expiring = nodes.filter(expires).sort((a, b) => timeOf(a) - timeOf(b));
  const stale = nodes.filter((node) => isStale(node) && !expires(node) && !renewal.notes.has(node.name));
  for (const node of [...expiring, ...stale])
    if (node.state === 'ready' && !isUsed(node)) renewal.release.push({ node: node.name, reason: why(node) });
  const unstarted = expiring.filter(
    (node) =>
      isUsed(node) &&
      due.get(node.name)?.movesOnlyUnstarted &&
      mayDrain(node) &&
      !renewal.notes.has(node.name),
  );
  for (const node of unstarted) renewal.release.push({ node: node.name, reason: why(node), evict: true });
  // An expiry can't wait for the replacement of an outdated node. That waits for all else, the last successor included.
  const settled =
    renewal.notes.size === 0 &&
    nodes.every((node) => node.state === 'ready' || (node.state === 'draining' && !node.outdated));
  const inTurn = expiring.filter((node) => !undrainable.has(node));
  if (rent.length > 0 || inTurn.some(({ name }) => renewal.notes.has(name))) return renewal;
  const line = [...inTurn, ...(settled ? stale : [])].filter(
    (node) => isUsed(node) && !unstarted.includes(node),
  );
  const headroom = headroomOf(state);
  const drainPartly = (old: HeldNode): void => {
    const pods = due.get(old.name)?.movable ?? [];
    if (pods.length > 0 && mayDrain(old))
      renewal.partial ??= { release: { node: old.name, reason: why(old), evict: true }, pods };
  };
  // A pinned pod may keep a faulty node for its whole life, and only one successor at a time may pass the cap.
  const wouldBlockOthers = (old: HeldNode): boolean =>
    headroom.nodes === 0 &&
    pinOf(old) !== undefined &&
    now < (old.expiry?.replaceAt ?? Infinity) &&
    nodes.some((other) => other !== old && timeOf(other) < (old.expiry?.deadline ?? Infinity));
  for (const old of line) {
    if (old.state === 'draining') break;
    const shape = state.shapes.find(({ name }) => name === old.shape.name);
    if (shape && shape.pricePerHour <= tidy(headroom.price) && !wouldBlockOthers(old)) {
      if (headroom.nodes < 0) drainPartly(old);
      else
        renewal.successor = {
          shape: shape.name,
          // Zones are known only where some pod's rules name them. Otherwise any bidder will do.
          zone: state.zones?.find((zone) => zone === old.zone),
          replaces: [old.name],
          reason: `It replaces ${old.name}. ${why(old)}`,
        };
      break;
    }
    const stall = pinOf(old) ?? whyStalls(old, state, census);
    if (stall) {
      obstacles.set(old.name, `${old.fault ?? ''} No successor can be rented beside it. ${stall}`.trim());
      if (pinOf(old) ?? old.fault) drainPartly(old);
      continue;
    }
    if (!mayDrain(old)) break;
    if (!line.some(({ state: own }) => own === 'draining'))
      renewal.release.push({
        node: old.name,
        reason: `${why(old)} No successor can be rented beside it, so it goes first.`,
        evict: true,
        atOnce: true,
      });
    break;
  }
  return renewal;
}

/**
 * The pods of a node that goes first may have nowhere to run until it has gone, so no budget recovers during its
 * drain. If they do fit on the other nodes, a consolidation moves them.
 */
function whyStalls(
  { name }: HeldNode,
  { nodes, budgets = [] }: ClusterState,
  { bound, work, roles }: Census,
): string | undefined {
  // A helper's budget keeps a node only beside another.
  const isAlone = !nodes.some((other) => other.name !== name && other.state === 'ready');
  const pods = (isAlone ? work : bound).get(name) ?? [];
  return whyNotAtOnce(
    // No budget protects a pod that is Pending.
    pods.filter(
      (pod) =>
        roles.of(pod) !== 'daemon' && !pod.metadata?.deletionTimestamp && pod.status?.phase !== 'Pending',
    ),
    budgets,
  );
}

/** A successor for a node that can't be drained would be paid for until that node expires. */
function obstaclesOf(
  { nodes, budgets = [] }: ClusterState,
  { work, roles, volumes, whyPinned }: Census,
): Map<string, string> {
  return new Map(
    nodes
      .filter(({ outdated }) => outdated)
      .flatMap(({ name }) => {
        const pods = work.get(name) ?? [];
        const obstacle =
          pods
            .values()
            .map((pod) => whyPinned(pod) ?? whyBudgeted(pod, budgets, getsSuccessor(pod, roles)))
            .find(Boolean) ?? whySharersStay(pods, budgets, volumes);
        return obstacle ? [[name, obstacle] as const] : [];
      }),
  );
}
