import { containerStatusesOf, nameOf, type ContainerStatus, type Pod } from '@ebbtide/pods';
import type { Explanation } from '@ebbtide/sdk';
import type { Warnings } from './warnings';

type NotRunning = NonNullable<Explanation['notRunning']>;
type Problem = Pick<NotRunning[number], 'state' | 'reason'>;

/** A container has these waiting reasons in every normal start, and also while its pod's volumes or sandbox fail. */
const STARTING = ['ContainerCreating', 'PodInitializing'];
const SET_UP_FAILURES = [
  'FailedMount',
  'FailedAttachVolume',
  'FailedMapVolume',
  'FailedCreatePodSandBox',
  'FailedCreatePodContainer',
  'NetworkNotReady',
];
/** A pod leaves these states by itself. */
export const TRANSIENT = ['Starting', 'Initializing', 'Terminating'];
/** Pods in these states are listed last, since they need no action. */
const HARMLESS = [...TRANSIENT, 'Failed'];

/** Each pod that has not succeeded and does not run all of its containers, with the cause. */
export function notRunning(pods: readonly Pod[], warnings: Warnings): NotRunning {
  return pods
    .flatMap((pod) => {
      const problem = problemOf(pod, warnings);
      return problem ? { pod: nameOf(pod), node: pod.spec?.nodeName || undefined, ...problem } : [];
    })
    .sort((a, b) => HARMLESS.indexOf(a.state) - HARMLESS.indexOf(b.state));
}

/** Whether the kubelet is still setting the pod up. Only an Event can say why that fails. */
export function isBeingSetUp(pod: Pod): boolean {
  return (
    !!pod.spec?.nodeName &&
    (pod.status?.phase ?? 'Pending') === 'Pending' &&
    containerStatusesOf(pod).every(
      ({ state }) => !state?.running && STARTING.includes(state?.waiting?.reason ?? 'ContainerCreating'),
    )
  );
}

export function problemOf(pod: Pod, warnings: Warnings): Problem | undefined {
  const { metadata, spec, status = {} } = pod;
  if (status.phase === 'Succeeded') return undefined;
  if (status.phase === 'Failed') {
    const failed = containerStatusesOf(pod).find(({ state }) => state?.terminated?.exitCode);
    const cause = status.message ?? (failed && `Container ${failed.name} ${endOf(failed)}.`);
    return { state: 'Failed', reason: sentences('It has failed.', cause) };
  }
  const { containerStatuses: main = [], initContainerStatuses: init = [] } = status;
  const sidecars = new Set(
    spec?.initContainers?.flatMap(({ name, restartPolicy }) => (restartPolicy ? name : [])),
  );
  const isDone = ({ name, state }: ContainerStatus, isInit: boolean): boolean =>
    state?.terminated?.exitCode === 0 &&
    (isInit ? !sidecars.has(name) : (spec?.restartPolicy ?? 'Always') !== 'Always');
  const stopped = [
    ...init.filter((each) => !isDone(each, true)),
    ...main.filter((each) => !isDone(each, false)),
  ].filter(({ state }) => !state?.running);
  if (status.phase === 'Running' && stopped.length === 0) return undefined;
  if (metadata?.deletionTimestamp) {
    const finalizers = metadata.finalizers?.join(', ');
    const reason = sentences('It is being deleted.', finalizers && `It has the finalizer ${finalizers}.`);
    return { state: 'Terminating', reason };
  }
  if (!spec?.nodeName) {
    const message = status.conditions?.find(({ type }) => type === 'PodScheduled')?.message;
    const reason = sentences('It has no node.', message && `The scheduler says: ${message}`);
    return { state: 'Pending', reason };
  }
  const failing = stopped.map(containerProblem).find(Boolean);
  if (failing) return failing;
  const initializing = init.find(
    ({ name, state, started }) => state?.running && !(sidecars.has(name) && started),
  );
  if (initializing)
    return { state: 'Initializing', reason: `It waits for its init container ${initializing.name}.` };
  const event = isBeingSetUp(pod) ? warnings.about(pod, SET_UP_FAILURES) : undefined;
  if (event?.reason)
    return { state: event.reason, reason: sentences("The kubelet can't set it up.", event.message) };
  return {
    state: 'Starting',
    reason: sentences(
      stopped.length > 0 ? 'Its containers are being created.' : 'No kubelet has reported on it yet.',
      isBeingSetUp(pod) &&
        !warnings.complete &&
        'Its Events could not be read, so a failed mount would not show.',
    ),
  };
}

function containerProblem(container: ContainerStatus): Problem | undefined {
  const { name, state: { waiting, terminated } = {}, restartCount } = container;
  const restarts = restartCount > 0 && `Restarts so far: ${restartCount}.`;
  if (terminated || waiting?.reason === 'CrashLoopBackOff')
    return {
      state: waiting?.reason ?? terminated?.reason ?? 'Error',
      reason: sentences(`Container ${name} ${endOf(container)}.`, restarts),
    };
  if (!waiting?.reason || STARTING.includes(waiting.reason)) return undefined;
  return { state: waiting.reason, reason: sentences(`Container ${name} can't start.`, waiting.message) };
}

/** Only the runtime's message is shown, since a container's own termination message may be the end of its log. */
function endOf({ state, lastState }: ContainerStatus): string {
  const end = state?.terminated ?? lastState?.terminated;
  if (!end) return 'keeps ending';
  if (end.reason === 'OOMKilled') return 'ran out of memory';
  if (end.reason === 'StartError' && end.message) return `could not be started: ${end.message}`;
  return `ended with status ${end.exitCode}`;
}

function sentences(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}
