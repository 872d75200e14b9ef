import { isUnstarted, stayingPods } from '@ebbtide/pods';
import type { Pod } from 'kubernetes-types/core/v1';
import type { Census } from './census';
import type { HeldNode } from './state';

/** What is on a node that is due for replacement. */
export interface DueNode {
  /** Its demand and helpers that a drain would move. */
  movable: Pod[];
  /** Why a pod stays until it finishes or the deadline comes, if one does. */
  pin?: string;
  /** Whether all of its demand stays, so that a successor would have nothing to take over yet. */
  isAllPinned: boolean;
  /** Whether it has a fault, and none of the demand that would move has started, so that a successor would spare no pod a gap. */
  movesOnlyUnstarted: boolean;
}

/** By name. */
export function dueNodes(nodes: readonly HeldNode[], census: Census): Map<string, DueNode> {
  const { bound, roles, volumes, whyPinned } = census;
  const describe = ({ name, fault }: HeldNode): DueNode => {
    const work = census.work.get(name) ?? [];
    const staying = stayingPods(work, volumes, fault !== undefined);
    const movable = (bound.get(name) ?? []).filter(
      (pod) => roles.of(pod) !== 'daemon' && !staying.has(pod) && !pod.metadata?.deletionTimestamp,
    );
    // A pinned pod that is ending is waited for, unless its node may be unable to end it.
    const pin = staying.values().next().value ?? (fault ? undefined : work.map(whyPinned).find(Boolean));
    const isAllPinned = pin !== undefined && movable.every((pod) => roles.of(pod) !== 'demand');
    const movesOnlyUnstarted =
      fault !== undefined && !isAllPinned && work.every((pod) => staying.has(pod) || isUnstarted(pod));
    return { movable, pin, isAllPinned, movesOnlyUnstarted };
  };
  return new Map(nodes.filter((node) => census.isDue(node)).map((node) => [node.name, describe(node)]));
}
