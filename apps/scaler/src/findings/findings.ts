import type { ClusterState, Plan } from '@ebbtide/planner';
import { nameOf } from '@ebbtide/pods';
import type { Explanation } from '@ebbtide/sdk';
import type { TemporaryDemand } from '../not-demand/attempts';
import type { StuckObject } from '../not-demand/stuck-objects';
import { blockedOf, shortOfPods } from './blocked';
import { isBeingSetUp, notRunning } from './not-running';
import type { Warnings } from './warnings';

/** A plan, with its inputs. */
export interface PlanResult {
  state: ClusterState;
  plan: Plan;
  stuckObjects: StuckObject[];
  /** For which stuck objects the pods annotated `ebbtide.dev/not-demand` count as demand now. */
  temporary: TemporaryDemand;
}

/** The pods, namespaces and workloads of a cluster that make no progress, and why. */
export type Findings = Pick<
  Explanation,
  'pods' | 'morePods' | 'notRunning' | 'moreNotRunning' | 'blocked' | 'moreBlocked'
>;

/** The size limits that apply to each of the three lists in `Findings`. */
export interface Bounds {
  entries: number;
  bytes: number;
}

const MAX_TEXT = 600;

export function needsWarnings(state: Pick<ClusterState, 'pods' | 'workloads'>): boolean {
  return state.pods.some(isBeingSetUp) || shortOfPods(state).length > 0;
}

/** `waiting` are the pods that the plan explains. */
export function findingsOf(
  { state, stuckObjects, temporary }: Omit<PlanResult, 'plan'>,
  waiting: Explanation['pods'],
  warnings: Warnings,
  bounds: Bounds,
): Findings {
  const named = new Set(waiting.map(({ pod }) => pod));
  const others = state.pods.filter((pod) => !named.has(nameOf(pod)));
  const pods = bounded(waiting, bounds);
  const stopped = bounded(notRunning(others, warnings), bounds);
  const blocked = bounded(blockedOf(state, stuckObjects, temporary, warnings), bounds);
  return {
    pods: pods.shown ?? [],
    morePods: pods.more,
    notRunning: stopped.shown,
    moreNotRunning: stopped.more,
    blocked: blocked.shown,
    moreBlocked: blocked.more,
  };
}

/** The first entries that fit within the bounds, and how many are left out. */
export function bounded<T extends { reason?: string }>(
  all: readonly T[],
  { entries, bytes }: Bounds,
): { shown: T[] | undefined; more: number | undefined } {
  const shown: T[] = [];
  for (const each of all.slice(0, entries)) {
    const entry = { ...each, reason: each.reason?.slice(0, MAX_TEXT).toWellFormed() };
    bytes -= Buffer.byteLength(JSON.stringify(entry));
    if (bytes < 0) break;
    shown.push(entry);
  }
  return { shown: shown.length > 0 ? shown : undefined, more: all.length - shown.length || undefined };
}
