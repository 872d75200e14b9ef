import type { Census } from './census';
import { headroomOf } from './placement';
import { whyPinned } from './pods/disruption';
import { tidy, type ClusterState, type HeldNode } from './state';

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
  /** By node: when its replacement is due. */
  dueAt: Map<string, number>;
}

/**
 * Replaces nodes ahead of their expiry, one at a time, and sees each successor through, whatever it was rented
 * for. The successor is Ready before the old node drains, and may pass the node cap by one but not the budget.
 */
export function renew(
  state: ClusterState,
  { work, spare }: Census,
  isRenting: boolean,
  now: number,
): Renewal {
  const { nodes } = state;
  const pinOf = ({ name }: HeldNode): string | undefined =>
    work.get(name)?.values().map(whyPinned).find(Boolean);
  // A successor that could take no pod yet would be paid for in vain.
  const dueAt = new Map(
    nodes.map((node) => [
      node.name,
      (node.expiry && now >= node.expiry.replaceAt && pinOf(node)
        ? node.expiry.lastCall
        : node.expiry?.replaceAt) ?? Infinity,
    ]),
  );
  const timeOf = ({ name }: HeldNode): number => dueAt.get(name) ?? Infinity;
  const ends = ({ expiry }: HeldNode): string =>
    `Its contract ends at ${new Date(expiry?.at ?? 0).toISOString()}.`;
  const mayDrain = (node: HeldNode): boolean =>
    node.state !== 'draining' && !pinOf(node) && (node.kept?.until ?? 0) <= now;
  const renewal: Renewal = { release: [], notes: new Map(), dueAt };

  for (const successor of nodes.filter(({ state: own, replaces }) => own !== 'draining' && replaces)) {
    for (const old of nodes.filter(({ name }) => successor.replaces?.includes(name))) {
      const due = timeOf(old) <= now;
      // A move that was only to save money is given up once something has stood in its way.
      const givenUp =
        !due && (pinOf(old) !== undefined || (old.kept?.until ?? 0) > (successor.claimedAt ?? 0));
      if (old.state !== 'draining' && (givenUp || (!work.has(old.name) && (due || spare.length === 0))))
        continue;
      renewal.notes.set(successor.name, `It is to take over from ${successor.replaces?.join(', ')}.`);
      renewal.notes.set(
        old.name,
        pinOf(old) ?? old.kept?.reason ?? `It is drained once ${successor.name} is Ready.`,
      );
      const reason = due ? ends(old) : `Its pods move to ${successor.name}, which costs less.`;
      if (successor.state === 'ready' && mayDrain(old))
        renewal.release.push({ node: old.name, reason, evict: true });
    }
  }

  const due = nodes.filter((node) => timeOf(node) <= now).sort((a, b) => timeOf(a) - timeOf(b));
  for (const node of due)
    if (node.state === 'ready' && !work.has(node.name))
      renewal.release.push({ node: node.name, reason: ends(node) });
  const old = due.find(({ name }) => work.has(name));
  const underWay = due.some(({ name }) => renewal.notes.has(name));
  if (!old || old.state === 'draining' || underWay || isRenting) return renewal;
  const shape = state.shapes.find(({ name }) => name === old.shape.name);
  const headroom = headroomOf(state);
  if (shape && shape.pricePerHour <= tidy(headroom.price)) {
    if (headroom.nodes >= 0)
      renewal.successor = {
        shape: shape.name,
        // Zones are known only where some pod's rules name them. Otherwise any bidder will do.
        zone: state.zones?.find((zone) => zone === old.zone),
        replaces: [old.name],
        reason: `It replaces ${old.name}. ${ends(old)}`,
      };
  } else if (mayDrain(old)) {
    renewal.release.push({
      node: old.name,
      reason: `${ends(old)} No successor can be rented beside it, so it goes first.`,
      evict: true,
      atOnce: true,
    });
  }
  return renewal;
}
