import type { ClusterState } from '@ebbtide/planner';
import { controllerOf, Roles } from '@ebbtide/pods';
import type { Pod } from 'kubernetes-types/core/v1';
import type { Waiter } from './waiters';

/** For an image to be pulled, its program to start, and a controller's back-off to end. */
export const HELPER_PATIENCE_MS = 5 * 60_000;

/** The helpers' chance to serve one waiter. */
interface Attempt {
  /** The helpers that have had it. */
  revisions: ReadonlySet<string>;
  /** Since when they have had a node. The time that the market takes does not count. */
  since?: number;
  /** The last time that it was seen waiting. */
  seenAt: number;
}

/** By the waiter's uid. */
export type Attempts = ReadonlyMap<string, Attempt>;

export interface HelperDemand {
  attempts: Attempts;
  /** Those for which the helpers are demand now. */
  served: Waiter[];
  revisitAt: number;
}

const MAX_REMEMBERED = 1_000;

/** The unfinished pods that are marked as not demand. */
export function helpersOf({ pods, workloads, namespaces }: ClusterState): Pod[] {
  const roles = new Roles({ workloads, namespaces });
  return pods.filter((pod) => roles.of(pod) === 'helper');
}

/** A workload that has made a pod and waits no more has been served, and has a new chance when it next waits. */
export function unserved(attempts: Attempts, waiters: readonly Waiter[], pods: readonly Pod[]): Attempts {
  if (attempts.size === 0) return attempts;
  const served = new Set(pods.map((pod) => controllerOf(pod)?.uid));
  for (const { uid } of waiters) served.delete(uid);
  return new Map([...attempts].filter(([uid]) => !served.has(uid)));
}

/** Helpers are demand for each waiter for a limited time, and once more when one is added or changed. */
export function helperDemand(
  waiters: readonly Waiter[],
  helpers: readonly Pod[],
  previous: Attempts,
  now: number,
): HelperDemand {
  const present = waiters.filter(({ onHelper }) => onHelper);
  const demand: HelperDemand = { attempts: previous, served: [], revisitAt: Infinity };
  if (present.length === 0) return demand;
  // An attempt outlasts its waiter, which is out of sight whenever a helper's pod is being replaced.
  const attempts = new Map(previous);
  const revisions = new Set(helpers.flatMap(revisionOf));
  const hasNode = helpers.some(({ spec, metadata }) => spec?.nodeName && !metadata?.deletionTimestamp);
  for (const waiter of present) {
    const known = previous.get(waiter.uid);
    const attempt =
      known && revisions.values().every((each) => known.revisions.has(each))
        ? known
        : { revisions, since: undefined };
    const since = attempt.since ?? (hasNode ? now : undefined);
    attempts.set(waiter.uid, { revisions: attempt.revisions, since, seenAt: now });
    const endsAt = (since ?? Infinity) + HELPER_PATIENCE_MS;
    if (now >= endsAt) continue;
    demand.served.push(waiter);
    demand.revisitAt = Math.min(demand.revisitAt, endsAt);
  }
  const newest = [...attempts].sort(([, a], [, b]) => b.seenAt - a.seenAt);
  return { ...demand, attempts: new Map(newest.slice(0, present.length + MAX_REMEMBERED)) };
}

/** The same for a pod and its replacement. A CronJob's runs are no new helpers. */
function revisionOf(pod: Pod): string[] {
  const owner = controllerOf(pod);
  const { uid, labels } = pod.metadata ?? {};
  return owner?.kind === 'Job' ? [] : [[owner?.uid ?? uid, labels?.['controller-revision-hash']].join('/')];
}
