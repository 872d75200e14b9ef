import { findCondition, nameOf, type Pod } from '@ebbtide/pods';
import type { RunState } from '@ebbtide/sdk';
import { problemOf, TRANSIENT } from '../findings/not-running';
import type { Snapshot } from './snapshots';

const URGENCY: RunState['health'][] = ['failing', 'failed', 'starting', 'running', 'idle'];
const MAX_STATE = 40;

/** Sorts what needs attention to the front. */
export function byUrgency(a: RunState, b: RunState): number {
  return URGENCY.indexOf(a.health) - URGENCY.indexOf(b.health) || Number(!a.reason) - Number(!b.reason);
}

export function isReady(pod: Pod): boolean {
  return findCondition(pod, 'Ready') !== undefined && !pod.metadata?.deletionTimestamp;
}

/** A pod's phase says little: one that keeps crashing is Running, and one whose image is missing is Pending. */
export function stateOfPod(
  pod: Pod,
  { waiting, warnings }: Pick<Snapshot, 'waiting' | 'warnings'>,
): RunState {
  if (pod.status?.phase === 'Succeeded') return { health: 'idle', state: 'Completed' };
  if (pod.metadata?.deletionTimestamp) return { health: 'starting', state: 'Terminating' };
  const planned = pod.spec?.nodeName ? undefined : waiting.get(nameOf(pod));
  if (planned) {
    const reason = `${planned.reason} ${planned.next}`;
    if (planned.cause === 'Limited') return { health: 'failing', state: 'OverLimit', reason };
    if (planned.cause === 'NoNodeHelps') return { health: 'failing', state: 'Unschedulable', reason };
    return { health: 'starting', state: 'Pending', reason };
  }
  const problem = problemOf(pod, warnings);
  if (problem) {
    // The kubelet chooses this word, and a bidder controls the kubelet.
    const state = problem.state.slice(0, MAX_STATE).toWellFormed();
    const isTransient = state === 'Pending' || TRANSIENT.includes(state);
    const health = pod.status?.phase === 'Failed' ? 'failed' : isTransient ? 'starting' : 'failing';
    return { health, state, reason: problem.reason };
  }
  if (isReady(pod)) return stateAfterCrash(pod) ?? { health: 'running', state: 'Running' };
  const unready = pod.status?.containerStatuses?.find(({ ready }) => !ready);
  const reason = unready
    ? `Container ${unready.name} runs, but has not passed its probes.`
    : 'Its containers were last reported as running, but its node or a readiness gate is not ready.';
  return { health: 'starting', state: 'NotReady', reason };
}

/** A container without probes is ready between its crashes. */
function stateAfterCrash(pod: Pod): RunState | undefined {
  const crashed = pod.status?.containerStatuses?.find(({ lastState }) => lastState?.terminated?.exitCode);
  if (!crashed?.lastState?.terminated) return undefined;
  const { exitCode, finishedAt } = crashed.lastState.terminated;
  const times = crashed.restartCount === 1 ? 'once' : `${crashed.restartCount} times`;
  const reason = `Container ${crashed.name.slice(0, 63)} has restarted ${times}. It last exited with code ${exitCode}${finishedAt ? ` at ${finishedAt}` : ''}.`;
  return { health: 'running', state: 'Restarted', reason };
}
