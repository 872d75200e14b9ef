import {
  isAsleep,
  isHibernating,
  isInService,
  type Cluster,
  type RunState,
  type WorkloadReport,
} from '@ebbtide/sdk/browser';
import { counted } from '../format';
import type { Tone } from '../parts/layout';

const NAMED = 3;

export const TONES: Record<RunState['health'], Tone> = {
  failing: 'bad',
  failed: 'bad',
  starting: 'busy',
  running: 'good',
  idle: 'calm',
};

/** Leaves out the namespace `default`, as kubectl does. */
export function shortName(name: string): string {
  return name.replace(/^default\//, '');
}

/**
 * Corrects a workload for what has happened to its cluster since it was seen. In particular, the pods of a hibernating
 * cluster are Pending, but nothing is wrong with them.
 */
export function workloadIn(cluster: Cluster, seen: WorkloadReport, isCurrent: boolean): WorkloadReport {
  const { instance, hibernation } = cluster.status;
  const ready = instance ? seen.ready : 0;
  const as = (health: RunState['health'], state: string): WorkloadReport => ({
    ...seen,
    ready,
    health,
    state,
    reason: undefined,
  });
  if (!isInService(cluster) && seen.state === 'Scheduled') return as('idle', 'Stopped');
  if (seen.health === 'idle' || seen.health === 'failed') return seen;
  if (!isInService(cluster)) return as('idle', 'Stopped');
  if (isHibernating(cluster)) return as('idle', 'Hibernating');
  if (hibernation) return as('starting', 'Waking');
  if (isAsleep(cluster)) return seen.health === 'running' ? as('idle', 'Stopped') : { ...seen, ready };
  return isCurrent || seen.health !== 'running' ? seen : as('starting', 'Unknown');
}

/** A few words on the workloads and nodes that need attention, if any does. */
export function failuresOf(cluster: Cluster): string | undefined {
  const { instance, cordonedNodes, workloads: { items = [], more } = {} } = cluster.status;
  const failing = items
    .map((seen) => workloadIn(cluster, seen, true))
    .filter(({ health }) => TONES[health] === 'bad');
  const named = failing.slice(0, NAMED).map(({ name, state }) => `${name}: ${state}`);
  const others = failing.length - named.length;
  const atLeast = more && failing.length === items.length ? 'at least ' : '';
  if (others > 0) named.push(`and ${atLeast}${others} more`);
  const cordoned = instance && cordonedNodes && counted(cordonedNodes, 'cordoned node');
  return [named.join(', '), cordoned].filter(Boolean).join(' · ') || undefined;
}
