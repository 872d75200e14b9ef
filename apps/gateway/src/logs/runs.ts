import { createHash } from 'node:crypto';
import { controllerOf, isFinished } from '@ebbtide/pods';
import { KEPT_LOGS, type LogDescription, type Workload } from '@ebbtide/sdk';
import type { ContainerState, ContainerStatus, Pod } from 'kubernetes-types/core/v1';

/** The reasons for which every container waits at first. */
const STARTING = ['ContainerCreating', 'PodInitializing'];
const MAX_REASON_LENGTH = 64;

type Outcome = Pick<LogDescription, 'state' | 'exitCode' | 'reason' | 'message' | 'startedAt' | 'finishedAt'>;

export interface LoggedNode {
  name: string;
  uid: string;
}

/** Describes the last runs of each of a pod's containers. A run that the status no longer tells of is `Unknown`. */
export function runsOf({ metadata = {}, spec, status = {} }: Pod, node: LoggedNode): LogDescription[] {
  const { namespace = '', name: pod = '', uid: podUid = '', creationTimestamp: podCreatedAt = '' } = metadata;
  const { initContainers = [], containers = [], ephemeralContainers = [] } = spec ?? {};
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = status;
  const statuses = [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
  const shared = {
    namespace,
    pod,
    podUid,
    podCreatedAt,
    node: node.name,
    nodeUid: node.uid,
    complete: false,
  };
  const owners = ownersOf({ metadata });
  return [...initContainers, ...containers, ...ephemeralContainers].flatMap(
    ({ name: container }, position) => {
      const found = statuses.find(({ name }) => name === container);
      const last = Math.max(0, found?.restartCount ?? 0);
      return Array.from({ length: Math.min(last + 1, KEPT_LOGS.runs) }, (_, back) => {
        const restart = last - back;
        // The id includes the node, so that no node can write to a log that another has written.
        const id = createHash('sha256')
          .update([node.uid, podUid, container, restart].join('/'))
          .digest('hex');
        const outcome = outcomeOf(lastStatesOf(found)[back]);
        // A container that still waits in a finished pod will never start.
        if (outcome.state === 'Waiting' && isFinished({ status })) outcome.state = 'Unknown';
        return { id: id.slice(0, 32), ...shared, owners, container, position, restart, ...outcome };
      });
    },
  );
}

/** The states of a container's current run and of the one before it. */
function lastStatesOf(status: ContainerStatus | undefined): (ContainerState | undefined)[] {
  const { state = { waiting: {} }, lastState, containerID } = status ?? {};
  // While a container waits to be restarted, its restart count is still that of the run that has ended.
  const awaitsRestart =
    state.waiting && lastState?.terminated && lastState.terminated.containerID === containerID;
  return awaitsRestart ? [lastState] : [state, lastState];
}

function outcomeOf({ waiting, running, terminated }: ContainerState = {}): Outcome {
  const cause = ({ reason, message }: { reason?: string; message?: string }): Partial<Outcome> => ({
    reason: reason?.slice(0, MAX_REASON_LENGTH).toWellFormed(),
    message: message?.slice(0, KEPT_LOGS.messageLength).toWellFormed(),
  });
  if (terminated) {
    const { exitCode, startedAt, finishedAt } = terminated;
    const times = { startedAt: startedAt ?? undefined, finishedAt: finishedAt ?? undefined };
    return { state: 'Terminated', exitCode, ...cause(terminated), ...times };
  }
  if (running) return { state: 'Running', startedAt: running.startedAt ?? undefined };
  if (!waiting) return { state: 'Unknown' };
  return { state: 'Waiting', ...(!STARTING.includes(waiting.reason ?? '') && cause(waiting)) };
}

/** A pod's controller, and the Deployment of a ReplicaSet, whose name is that of the Deployment and a hash. */
function ownersOf({ metadata }: Pod): Workload[] {
  const owner = controllerOf({ metadata });
  if (!owner) return [];
  const [kind, name] = [owner.kind.slice(0, 63), owner.name.slice(0, 253)];
  const suffix = `-${metadata?.labels?.['pod-template-hash'] ?? ''}`;
  const ofDeployment = kind === 'ReplicaSet' && name.endsWith(suffix);
  return [
    { kind, name },
    ...(ofDeployment ? [{ kind: 'Deployment', name: name.slice(0, -suffix.length) }] : []),
  ];
}

/** The newer description of a run, unless it says less than the known one. */
export function merged(known: LogDescription, seen: LogDescription): LogDescription {
  // The kubelet reports this for a container that it has removed, with a made-up exit code.
  const isLost = seen.reason === 'ContainerStatusUnknown';
  const saysLess =
    known.state === 'Terminated'
      ? seen.state !== 'Running'
      : known.state === 'Waiting' &&
        known.reason !== undefined &&
        (isLost || seen.reason === 'ImagePullBackOff');
  if (saysLess) return known;
  if (seen.state === 'Unknown') return { ...known, state: 'Unknown' };
  return { ...seen, owners: known.owners };
}

export function hasEnded({ state }: LogDescription): boolean {
  return state === 'Terminated' || state === 'Unknown';
}

/** Whether a run is worth keeping although it has printed nothing. */
export function isNoteworthy({ state, reason }: LogDescription): boolean {
  return state === 'Running' || state === 'Terminated' || reason !== undefined;
}

export function isSame(a: LogDescription, b: LogDescription): boolean {
  const changing = (log: LogDescription): string =>
    JSON.stringify([
      log.state,
      log.exitCode,
      log.reason,
      log.message,
      log.startedAt,
      log.complete,
      log.owners,
    ]);
  return changing(a) === changing(b);
}
