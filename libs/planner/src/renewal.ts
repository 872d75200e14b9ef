import { isDemand } from './demand';
import { whyPinned } from './disruption';
import type { ClusterState, HeldNode } from './state';

export interface Renewal {
  rent?: { shape: string; replaces: string; reason: string };
  release: { node: string; reason: string; evict?: boolean }[];
  /** The successors that wait for their work. */
  awaiting: Set<string>;
  revisitAt?: number;
}

/**
 * Replaces nodes ahead of their expiry, one at a time. The successor is Ready before the old node drains,
 * and may pass the node cap by one. `renting` counts the nodes that this plan rents besides.
 */
export function renew(state: ClusterState, renting: number, now: number): Renewal {
  const { nodes } = state;
  const work = Map.groupBy(state.pods.filter(isDemand), (pod) => pod.spec?.nodeName);
  const isPinned = ({ name }: HeldNode): boolean => work.get(name)?.some(whyPinned) ?? false;
  const successorOf = ({ name }: HeldNode): HeldNode | undefined =>
    nodes.find((each) => each.replaces === name && each.state !== 'draining');
  // A successor that could take no pod yet would be paid for in vain.
  const dueAt = (node: HeldNode): number =>
    (work.has(node.name) && isPinned(node) ? node.expiry?.lastCall : node.expiry?.replaceAt) ?? Infinity;
  const reason = ({ expiry }: HeldNode): string =>
    `Its contract ends at ${new Date(expiry?.at ?? 0).toISOString()}.`;

  const due = nodes
    .filter(
      (node) =>
        (node.state === 'ready' || (node.state === 'coming' && work.has(node.name))) && dueAt(node) <= now,
    )
    .sort((a, b) => dueAt(a) - dueAt(b));
  const replaced = nodes.filter(successorOf);
  const times = nodes
    .flatMap((node) => [dueAt(node), node.keptUntil ?? 0])
    .filter((at) => at > now && at < Infinity);
  const renewal: Renewal = {
    release: due
      .filter(({ name }) => !work.has(name))
      .map((node) => ({ node: node.name, reason: reason(node) })),
    awaiting: new Set(
      replaced.flatMap((node) =>
        work.has(node.name) || node.state === 'draining' ? (successorOf(node)?.name ?? []) : [],
      ),
    ),
    revisitAt: times.length > 0 ? Math.min(...times) : undefined,
  };

  const old = replaced[0] ?? due.find(({ name }) => work.has(name));
  if (!old || old.state === 'draining' || !work.has(old.name)) return renewal;
  const successor = successorOf(old);
  const offered = state.shapes.some(({ name }) => name === old.shape.name);
  if (!successor && offered) {
    if (nodes.length + renting <= state.maxNodes)
      renewal.rent = {
        shape: old.shape.name,
        replaces: old.name,
        reason: `It replaces ${old.name}. ${reason(old)}`,
      };
  } else if ((successor?.state ?? 'ready') === 'ready' && !isPinned(old) && (old.keptUntil ?? 0) <= now) {
    renewal.release.push({ node: old.name, reason: reason(old), evict: true });
  }
  return renewal;
}
