import { expect, it } from '@jest/globals';
import { lastTerminationsOf, whyPodIsNotRunning } from './pod-troubles';

const up: any = { spec: { replicas: 1 } };
const waiting = (reason: string): any => ({
  status: {
    initContainerStatuses: [{ name: 'etcd', state: { waiting: { reason, message: 'registry.internal' } } }],
  },
});

it.each([
  ['has not been made yet', up, undefined, undefined],
  ['is being created', up, waiting('ContainerCreating'), undefined],
  ['has no image', up, waiting('ErrImagePull'), "The hosting cluster can't start etcd (ErrImagePull)."],
  [
    'fits nowhere',
    up,
    { status: { conditions: [{ reason: 'Unschedulable' }] } },
    expect.stringContaining('no room'),
  ],
  [
    'exceeds a quota',
    { ...up, status: { conditions: [{ type: 'ReplicaFailure', status: 'True' }] } },
    undefined,
    expect.stringContaining('refuses'),
  ],
  ['was scaled to zero by hand', { spec: { replicas: 0 } }, undefined, expect.stringContaining('to zero')],
])('explains why a pod is not running when it %s', (_, deployment, pod, expected) => {
  expect(whyPodIsNotRunning(deployment, pod)).toEqual(expected);
});

it('lists the last termination of each container, oldest first', () => {
  const end = (seconds: number, reason: string) => ({
    terminated: { finishedAt: new Date(seconds * 1_000).toISOString(), exitCode: 2, reason },
  });
  const containerStatuses = [
    { name: 'a', state: end(9, 'OOMKilled'), lastState: end(1, 'Error') },
    { name: 'b', state: { running: {} }, lastState: end(5, 'Error') },
    { name: 'c', state: { running: {} } },
  ];
  expect(
    lastTerminationsOf({ status: { containerStatuses } } as any).map(
      ({ container, how }) => `${container} ${how}`,
    ),
  ).toEqual(['b ended with status 2', 'a ran out of memory']);
});
