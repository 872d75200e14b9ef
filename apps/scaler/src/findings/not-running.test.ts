import { describe, expect, it } from '@jest/globals';
import { notRunning } from './not-running';
import { NO_WARNINGS_READ, Warnings } from './warnings';

const NONE = new Warnings([], true);
const running = { running: {} };
const waiting = (reason: string, message?: string) => ({ waiting: { reason, message } });
const ended = (exitCode: number, reason = 'Error') => ({
  terminated: { exitCode, reason, message: 'secret' },
});
const container = (state: object, more = {}) => [{ name: 'app', restartCount: 0, state, ...more }];

function pod(status: object, spec = {}, metadata = {}): any {
  return {
    metadata: { name: 'p', uid: 'p', ...metadata },
    spec: { nodeName: 'n', ...spec },
    status: { phase: 'Pending', ...status },
  };
}

const creating = pod({ containerStatuses: container(waiting('ContainerCreating')) });
const event = (reason: string, lastTimestamp: string, uid = 'p'): any => ({
  involvedObject: { uid },
  reason,
  message: `${reason} at ${lastTimestamp}`,
  lastTimestamp,
});

describe('a pod that does not run', () => {
  const crashing = (last: object) => ({
    phase: 'Running',
    containerStatuses: container(waiting('CrashLoopBackOff'), { lastState: last, restartCount: 4 }),
  });

  it.each([
    [
      'ErrImagePull',
      "Container app can't start. not found",
      { containerStatuses: container(waiting('ErrImagePull', 'not found')) },
    ],
    ['CrashLoopBackOff', 'Container app ended with status 3. Restarts so far: 4.', crashing(ended(3))],
    [
      'CrashLoopBackOff',
      'Container app ran out of memory. Restarts so far: 4.',
      crashing(ended(137, 'OOMKilled')),
    ],
    [
      'Completed',
      'Container app ended with status 0.',
      { phase: 'Running', containerStatuses: container(ended(0, 'Completed')) },
    ],
    [
      'Error',
      'Container first ended with status 1.',
      {
        initContainerStatuses: container(ended(1), { name: 'first' }),
        containerStatuses: container(waiting('PodInitializing')),
      },
    ],
    [
      'Initializing',
      'It waits for its init container first.',
      {
        initContainerStatuses: container(running, { name: 'first' }),
        containerStatuses: container(waiting('PodInitializing')),
      },
    ],
    [
      'Failed',
      'It has failed. The node was low on memory.',
      { phase: 'Failed', message: 'The node was low on memory.' },
    ],
    ['Starting', 'No kubelet has reported on it yet.', {}],
  ])('is named as %s: %s', (state, reason, status) => {
    expect(notRunning([pod(status)], NONE)).toEqual([{ pod: 'default/p', node: 'n', state, reason }]);
  });

  it("has the scheduler's reason if it is not bound", () => {
    const conditions = [{ type: 'PodScheduled', status: 'False', message: 'Insufficient cpu.' }];
    expect(notRunning([pod({ conditions }, { nodeName: undefined })], NONE)).toMatchObject([
      { state: 'Pending', reason: 'It has no node. The scheduler says: Insufficient cpu.' },
    ]);
  });

  it('has the newest of its own Events about its volumes and sandbox', () => {
    const events = [
      event('FailedMount', '1'),
      event('FailedCreatePodSandBox', '2'),
      event('FailedScheduling', '3'),
      event('FailedMount', '4', 'its predecessor'),
    ];
    expect(notRunning([creating], new Warnings(events, true))).toMatchObject([
      { state: 'FailedCreatePodSandBox', reason: "The kubelet can't set it up. FailedCreatePodSandBox at 2" },
    ]);
  });

  it('says so if its Events could not be read', async () => {
    const failed = await Warnings.read({ call: () => Promise.reject(new Error('refused')) });
    expect(notRunning([creating], failed)[0]?.reason).toMatch('could not be read');
    expect(notRunning([creating], NONE)[0]?.reason).toBe('Its containers are being created.');
  });

  it('comes before those that only start, or have ended', () => {
    const pods = [pod({ phase: 'Failed' }), creating, pod(crashing(ended(1)))];
    expect(notRunning(pods, NO_WARNINGS_READ).map(({ state }) => state)).toEqual([
      'CrashLoopBackOff',
      'Starting',
      'Failed',
    ]);
  });
});

it('names no pod that runs or has succeeded', () => {
  const done = container(ended(0, 'Completed'));
  const pods = [
    pod({ phase: 'Succeeded', containerStatuses: done }),
    pod({ phase: 'Running', initContainerStatuses: done, containerStatuses: container(running) }),
    pod(
      { phase: 'Running', containerStatuses: [...done, ...container(running)] },
      { restartPolicy: 'Never' },
    ),
  ];
  expect(notRunning(pods, NONE)).toEqual([]);
});
