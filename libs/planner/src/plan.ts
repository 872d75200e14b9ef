import { place, type Placement } from './placement';
import type { ClusterState } from './state';

export type { ClusterState, HeldNode } from './state';

export interface Plan extends Omit<Placement, 'busy'> {
  release: { node: string; reason: string }[];
  /** To hand to the next plan. */
  idleSince: Map<string, number>;
  /** When the next hold ends, if one is running. */
  revisitAt?: number;
}

/** What to rent and what to give back, and why. Times are milliseconds since the epoch. */
export function plan(state: ClusterState, now: number): Plan {
  const { busy, rent, unplaced } = place(state);
  const result: Plan = { rent, unplaced, release: [], idleSince: new Map() };
  const noWork = busy.size === 0 && rent.length === 0;
  for (const node of state.nodes) {
    // While the cluster has work, a node gets its chance to take some: its hold starts once it is Ready.
    const idle = !busy.has(node.name) && (node.state === 'ready' || (node.state === 'coming' && noWork));
    if (!idle) continue;
    const since = state.idleSince.get(node.name) ?? now;
    const due = since + state.holdMs;
    result.idleSince.set(node.name, since);
    if (due > now) result.revisitAt = Math.min(due, result.revisitAt ?? due);
    else
      result.release.push({
        node: node.name,
        reason: `It held no work for the hold of ${state.holdMs / 1_000}s.`,
      });
  }
  return result;
}
