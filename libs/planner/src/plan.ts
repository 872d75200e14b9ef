import { place, type Placement } from './placement';
import { renew, type Renewal } from './renewal';
import type { ClusterState } from './state';

export type { ClusterState, HeldNode } from './state';

export interface Plan extends Omit<Placement, 'busy'> {
  /** The node to rent as the successor of one that expires. */
  successor?: Renewal['rent'];
  release: Renewal['release'];
  /** To hand to the next plan. */
  idleSince: Map<string, number>;
  /** When the next hold ends, or the next node is due for replacement. */
  revisitAt?: number;
}

/** What to rent and what to give back, and why. Times are milliseconds since the epoch. */
export function plan(state: ClusterState, now: number): Plan {
  const { busy, rent, unplaced } = place(state);
  const { rent: successor, release, awaiting, revisitAt } = renew(state, rent.length, now);
  const result: Plan = { rent, successor, unplaced, release, idleSince: new Map(), revisitAt };
  const spokenFor = new Set([...awaiting, ...release.map(({ node }) => node)]);
  const noWork = busy.size === 0 && rent.length === 0;
  for (const node of state.nodes) {
    // While the cluster has work, a node gets its chance to take some: its hold starts once it is Ready.
    const idle = !busy.has(node.name) && (node.state === 'ready' || (node.state === 'coming' && noWork));
    if (!idle || spokenFor.has(node.name)) continue;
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
