/** The state that one plan passes to the next. Losing it restarts the timers and may rent an extra node, but harms no pod. */
export interface Memory {
  /** By node name: since when it has been idle. */
  idleSince: ReadonlyMap<string, number>;
  /** Since when the cluster has had no demand. */
  noDemandSince?: number;
  /** By task that the control plane does without a node, such as deleting a namespace: since when it has been pending. */
  awaited?: ReadonlyMap<string, number>;
  /** By node name: how many pods of each owner it was rented for. */
  nominations: ReadonlyMap<string, { at: number; byOwner: ReadonlyMap<string, number> }>;
  /** By pod owner: the nodes on which the scheduler did not bind its pods as planned. */
  rejections: ReadonlyMap<string, Rejections>;
  /** How many pods were pending at the last plan. */
  waiting: number;
  /** By node name: a hash of its pods, and since when they have been unchanged. */
  stablePods: ReadonlyMap<string, { pods: string; since: number }>;
  /** The last search for a consolidation: a digest of its input, and its result for each node. */
  lastSearch?: { at: number; subject: string; verdicts: ReadonlyMap<string, string> };
  /** The last consolidation that was begun, with the cluster's price and a hash of its workloads at that time. */
  attempt?: { at: number; price: number; demand: string };
}

export interface Rejections {
  /** Since when a pod has stayed unbound although a Ready node has room, and which nodes were Ready then. */
  unbound?: { since: number; ready: string[] };
  refusedBy: ReadonlySet<string>;
  /** The nodes that were rented for this owner's pods, and got none of them. */
  failed: ReadonlySet<string>;
  /** How many of this owner's pods were pending. */
  waiting: number;
}

export const NO_MEMORY: Memory = {
  idleSince: new Map(),
  nominations: new Map(),
  rejections: new Map(),
  waiting: 0,
  stablePods: new Map(),
};
