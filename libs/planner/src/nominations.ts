import { isBreak, type Work } from '@ebbtide/time-slices';
import { countByOwner } from './scheduler-rejections';
import type { Memory } from './memory';
import type { ExistingTarget, Model } from './model';
import type { Assigner } from './packing/assigner';
import type { Item } from './pods/items';
import type { ExistingNode } from './state';

// A pod is nominated to the node that was rented for it. Later plans keep to that, since another packing of the same pods
// could be less tight and ask for more nodes.

const MAX_PASSES = 4;
const NODES_TRIED = 32;

/** Assigns pods to the nodes that were rented for their owners. Returns the pods that are left. */
export function* assignToNominatedNodes(
  items: Item[],
  targets: readonly ExistingTarget[],
  assigner: Assigner,
  model: Model,
  { nominations }: Memory,
): Work<Item[]> {
  const shares = targets.flatMap((target) => {
    const { name } = target.existing;
    const there = countByOwner(
      nominations.has(name) ? model.itemsOf(model.podIndex.bound.get(name) ?? []) : [],
    );
    return [...(nominations.get(name)?.byOwner ?? [])].flatMap(([owner, count]) =>
      Array.from({ length: count - (there.get(owner) ?? 0) }, (_, round) => ({ target, owner, round })),
    );
  });
  // Assign round-robin over the nodes, as a topology spread needs. The list is consumed from its end.
  const places = Map.groupBy(shares.sort((a, b) => a.round - b.round).reverse(), ({ owner }) => owner);
  let left = items;
  for (let pass = 0; pass < MAX_PASSES && places.size > 0; pass++) {
    const failed: Item[] = [];
    for (const [step, item] of left.entries()) {
      if (isBreak(step)) yield;
      const own = places.get(item.owner) ?? [];
      const tried = own.slice(-NODES_TRIED);
      const at = tried.findLastIndex(({ target }) => assigner.tryAssign(item, target));
      if (at >= 0) own.splice(own.length - tried.length + at, 1);
      else failed.push(item);
    }
    if (failed.length === left.length) break;
    left = failed;
  }
  return left;
}

/**
 * A restarted scaler no longer knows which pods a launching node was rented for. Any pod that was created up to the
 * returned time may be one of them.
 */
export function coveredUntil(nodes: readonly ExistingNode[], { nominations }: Memory): number {
  const unknown = nodes.filter(
    ({ name, state, node, replaces }) =>
      state === 'launching' && !node && !replaces && !nominations.has(name),
  );
  return Math.max(-Infinity, ...unknown.map(({ requestedAt = -Infinity }) => requestedAt));
}
