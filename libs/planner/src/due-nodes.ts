import { isUnstarted, stayingPods, type Pod } from '@ebbtide/pods';
import type { PodIndex } from './pod-index';
import type { ExistingNode } from './state';

/** The pods of a node that is due for replacement. */
export interface DueNode {
  /** The pods that a drain would move. DaemonSet pods are not among them. */
  movable: Pod[];
  /** Why one of its pods stays until it finishes or the drain deadline passes. Undefined if none does. */
  pin?: string;
  /** Whether only pods annotated `ebbtide.dev/not-demand` could move, so that a replacement would have nothing to take over yet. */
  isAllPinned: boolean;
  /** Whether the node is faulty and none of its movable pods has started. They can then be evicted without downtime. */
  movesOnlyUnstarted: boolean;
}

/** The nodes that are due for replacement, by name. */
export function dueNodes(nodes: readonly ExistingNode[], podIndex: PodIndex): Map<string, DueNode> {
  const { bound, roles, volumes, whyPinned } = podIndex;
  const describe = ({ name, fault }: ExistingNode): DueNode => {
    const demandPods = podIndex.demandPods.get(name) ?? [];
    const staying = stayingPods(demandPods, volumes, fault !== undefined);
    const movable = (bound.get(name) ?? []).filter(
      (pod) => roles.of(pod) !== 'daemon' && !staying.has(pod) && !pod.metadata?.deletionTimestamp,
    );
    // A pod that may not be evicted keeps the node even while it terminates, except on a faulty node, where it may
    // never finish terminating.
    const pin =
      staying.values().next().value ?? (fault ? undefined : demandPods.map(whyPinned).find(Boolean));
    const isAllPinned = pin !== undefined && movable.every((pod) => roles.of(pod) !== 'demand');
    const movesOnlyUnstarted =
      fault !== undefined && !isAllPinned && demandPods.every((pod) => staying.has(pod) || isUnstarted(pod));
    return { movable, pin, isAllPinned, movesOnlyUnstarted };
  };
  return new Map(nodes.filter((node) => podIndex.isDue(node)).map((node) => [node.name, describe(node)]));
}
