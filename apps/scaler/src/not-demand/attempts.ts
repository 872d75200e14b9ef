import type { ClusterState } from '@ebbtide/planner';
import { controllerOf, Roles, type Pod } from '@ebbtide/pods';
import type { StuckObject } from './stuck-objects';

// A pod annotated `ebbtide.dev/not-demand` normally gets no node. But an object can be stuck on such a pod, such as a
// webhook's. The annotated pods then count as demand for a limited time, which is called an attempt.

/** How long an attempt lasts: enough to pull an image, start, and outlast a controller's back-off. */
export const ATTEMPT_MS = 5 * 60_000;

/** One period in which the annotated pods get a node, so that they can unblock one stuck object. */
interface Attempt {
  /** The revisions of the annotated pods that this attempt was for. */
  revisions: ReadonlySet<string>;
  /** Since when one of those pods has had a node. The time that it takes to rent one does not count. */
  since?: number;
  /** When the object was last seen stuck. */
  seenAt: number;
}

/** By the stuck object's uid. */
export type Attempts = ReadonlyMap<string, Attempt>;

export interface TemporaryDemand {
  attempts: Attempts;
  /** The stuck objects for which the annotated pods get a node now. */
  served: StuckObject[];
  requeueAt: number;
}

const MAX_REMEMBERED = 1_000;

/** The unfinished pods that are annotated `ebbtide.dev/not-demand`, directly or by their workload or namespace. */
export function notDemandPodsOf({ pods, workloads, namespaces }: ClusterState): Pod[] {
  const roles = new Roles({ workloads, namespaces });
  return pods.filter((pod) => roles.of(pod) === 'not-demand');
}

/** Forgets the attempts for workloads that now have a pod, so that they get a new attempt if they are stuck again. */
export function withoutResolved(
  attempts: Attempts,
  stuckObjects: readonly StuckObject[],
  pods: readonly Pod[],
): Attempts {
  if (attempts.size === 0) return attempts;
  const served = new Set(pods.map((pod) => controllerOf(pod)?.uid));
  for (const { uid } of stuckObjects) served.delete(uid);
  return new Map([...attempts].filter(([uid]) => !served.has(uid)));
}

/** Each stuck object gets one attempt, and another whenever a pod annotated `ebbtide.dev/not-demand` is added or changed. */
export function temporaryDemand(
  stuckObjects: readonly StuckObject[],
  notDemand: readonly Pod[],
  previous: Attempts,
  now: number,
): TemporaryDemand {
  const present = stuckObjects.filter(({ needsNode }) => needsNode);
  const demand: TemporaryDemand = { attempts: previous, served: [], requeueAt: Infinity };
  if (present.length === 0) return demand;
  // Keep the attempts for objects that are not listed now: they seem unblocked while the pod that they wait for is being replaced.
  const attempts = new Map(previous);
  const revisions = new Set(notDemand.flatMap(revisionOf));
  const hasNode = notDemand.some(({ spec, metadata }) => spec?.nodeName && !metadata?.deletionTimestamp);
  for (const stuck of present) {
    const known = previous.get(stuck.uid);
    const attempt =
      known && revisions.values().every((each) => known.revisions.has(each))
        ? known
        : { revisions, since: undefined };
    const since = attempt.since ?? (hasNode ? now : undefined);
    attempts.set(stuck.uid, { revisions: attempt.revisions, since, seenAt: now });
    const endsAt = (since ?? Infinity) + ATTEMPT_MS;
    if (now >= endsAt) continue;
    demand.served.push(stuck);
    demand.requeueAt = Math.min(demand.requeueAt, endsAt);
  }
  const newest = [...attempts].sort(([, a], [, b]) => b.seenAt - a.seenAt);
  return { ...demand, attempts: new Map(newest.slice(0, present.length + MAX_REMEMBERED)) };
}

/** Identifies a pod's template, so that it is the same for its replacement. A CronJob's runs don't count as new pods. */
function revisionOf(pod: Pod): string[] {
  const owner = controllerOf(pod);
  const { uid, labels } = pod.metadata ?? {};
  return owner?.kind === 'Job' ? [] : [[owner?.uid ?? uid, labels?.['controller-revision-hash']].join('/')];
}
