import { expect, it } from '@jest/globals';
import { NO_WARNINGS_READ } from '../findings/warnings';
import { workloadListOf } from './workloads';

const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const template = { spec: { containers: [{ image: 'web:2' }] } };

function object(kind: string, name: string, fields: object = {}, owner?: string): any {
  const [ownerKind, ownerName] = owner?.split('/') ?? [];
  const ownerReferences = owner ? [{ kind: ownerKind, name: ownerName, uid: owner, controller: true }] : [];
  return { kind, metadata: { name, uid: `${kind}/${name}`, ownerReferences }, ...fields };
}
const pod = (status: object, owner?: string, nodeName = 'n', name = 'web') =>
  object('Pod', name, { spec: { nodeName, containers: [{ image: 'web:1' }] }, status }, owner);
const container = (state: object) => ({ phase: 'Running', containerStatuses: [{ name: 'app', state }] });
const having = (type: string, message?: string) => ({
  status: { conditions: [{ type, status: 'True', message }] },
});
const deployment = (replicas: number, replicaSet = {}) => [
  object('Deployment', 'web', { spec: { replicas, template } }),
  object('ReplicaSet', 'web-1', replicaSet, 'Deployment/web'),
];
const replica = (status: object) => pod(status, 'ReplicaSet/web-1');
const deleted = (each: any) => ({ ...each, metadata: { ...each.metadata, deletionTimestamp: 'now' } });
const cronJob = (spec = {}) =>
  object('CronJob', 'web', { spec: { schedule: '@daily', jobTemplate: { spec: { template } }, ...spec } });

function list(objects: any[], cause?: string, entries = 10) {
  const ofKind = (...kinds: string[]) => objects.filter(({ kind }) => kinds.includes(kind));
  const waiting: any = cause ? [['default/web', { cause, reason: 'Why.', next: 'Next.' }]] : [];
  const snapshot: any = {
    pods: ofKind('Pod'),
    workloads: ofKind('Deployment', 'ReplicaSet', 'StatefulSet', 'Job', 'CronJob'),
    daemonSets: ofKind('DaemonSet'),
    waiting: new Map(waiting),
    warnings: NO_WARNINGS_READ,
  };
  return workloadListOf(snapshot, { entries, bytes: 10_000 });
}

it.each<[string, any[]]>([
  ['Deployment 2/2 running Running', [...deployment(2), replica(READY), replica(READY)]],
  [
    'Deployment 2/2 running Restarted',
    [
      ...deployment(2),
      replica(READY),
      replica({
        ...READY,
        containerStatuses: [
          {
            name: 'app',
            ready: true,
            state: { running: {} },
            restartCount: 3,
            lastState: { terminated: { exitCode: 1 } },
          },
        ],
      }),
    ],
  ],
  ['Deployment 1/2 starting Pending', [...deployment(2), replica(READY)]],
  ['Deployment 1/1 running Running', [...deployment(1), replica(READY), replica({ phase: 'Failed' })]],
  ['Deployment 0/1 starting NotReady', [...deployment(1), replica(container({ running: {} }))]],
  [
    'Deployment 1/1 failing ErrImagePull',
    [...deployment(1), replica(READY), replica(container({ waiting: { reason: 'ErrImagePull' } }))],
  ],
  ['Deployment 0/1 failing Blocked', deployment(1, having('ReplicaFailure', 'exceeded quota'))],
  ['Deployment 1/1 running Running', [...deployment(1), replica(READY), deleted(replica(READY))]],
  ['Pod 0/1 starting Terminating', [deleted(pod(READY))]],
  ['Deployment 0/0 idle ScaledToZero', deployment(0)],
  ['Job 0/0 idle Completed', [object('Job', 'web', having('Complete')), pod({ phase: 'Failed' }, 'Job/web')]],
  ['Job 0/0 failed Failed', [object('Job', 'web', having('Failed'))]],
  ['Job 0/0 failing BackOff', [object('Job', 'web'), pod({ phase: 'Failed' }, 'Job/web')]],
  ['CronJob 0/0 idle Scheduled', [cronJob(), object('Job', 'web-1', having('Complete'), 'CronJob/web')]],
  ['CronJob 0/0 failed Failed', [cronJob(), object('Job', 'web-1', having('Failed'), 'CronJob/web')]],
  [
    'CronJob 1/1 running Running',
    [cronJob(), object('Job', 'web-1', {}, 'CronJob/web'), pod(READY, 'Job/web-1')],
  ],
  ['CronJob 0/0 idle Suspended', [cronJob({ suspend: true })]],
  ['DaemonSet 0/0 idle NoNodes', [object('DaemonSet', 'web')]],
  [
    'DaemonSet 1/1 running Running',
    [
      object('DaemonSet', 'web', { status: { desiredNumberScheduled: 1 } }, 'Agent/a'),
      pod(READY, 'DaemonSet/web'),
    ],
  ],
  ['Rollout 1/1 running Running', [object('ReplicaSet', 'web-1', {}, 'Rollout/web'), replica(READY)]],
  ['Pod 0/0 idle Completed', [pod({ phase: 'Succeeded' })]],
  ['Pod 0/0 failed Failed', [pod({ phase: 'Failed' })]],
  ['Pod 0/1 failing CrashLoopBackOff', [pod(container({ waiting: { reason: 'CrashLoopBackOff' } }))]],
])('reports one workload: %s', (expected, objects) => {
  const lines = list(objects).items.map(
    ({ kind, name, ready, wanted, health, state }) =>
      `${name}: ${kind} ${ready}/${wanted} ${health} ${state}`,
  );
  expect(lines).toEqual([`web: ${expected}`]);
});

it.each([
  ['Limited', 'failing', 'OverLimit'],
  ['NoNodeHelps', 'failing', 'Unschedulable'],
  ['Renting', 'starting', 'Pending'],
])("gives the plan's reason for a pod that waits because of %s", (cause, health, state) => {
  expect(list([pod({}, undefined, '')], cause).items).toMatchObject([
    { health, state, reason: 'Why. Next.' },
  ]);
});

it("names the template's image, and otherwise the pod's", () => {
  const images = [[...deployment(1), replica(READY)], [cronJob()], [pod(READY)]].map(
    (objects) => list(objects).items[0]!.image,
  );
  expect(images).toEqual(['web:2', 'web:2', 'web:1']);
});

it('leaves out healthy workloads before failing ones, and counts them', () => {
  const pods = ['b', 'a', 'c'].map((name) => pod(READY, undefined, 'n', name));
  const { items, more } = list([...pods, pod({ phase: 'Failed' }, undefined, 'n', 'z')], undefined, 2);
  expect([items.map(({ name }) => name), more]).toEqual([['z', 'a'], 2]);
});
