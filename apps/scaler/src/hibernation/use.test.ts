import { ANNOTATIONS, PROVISIONED_BY, SCRATCH } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { useOf } from './use';

const DELETING = { deletionTimestamp: '2020-01-01T00:00:00Z' };
const ownedBy = (kind: string) => ({
  ownerReferences: [{ kind, name: 'owner', uid: kind, controller: true }],
});
const pod = (metadata = {}, spec = {}, phase = 'Running'): any => ({
  metadata: { name: 'p', namespace: 'default', ...ownedBy('ReplicaSet'), ...metadata },
  spec: { nodeName: 'a', ...spec },
  status: { phase },
});
const job = (more = {}, metadata = {}): any => ({
  kind: 'Job',
  metadata: { name: 'owner', namespace: 'default', uid: 'Job', ...metadata },
  ...more,
});
const withCondition = (type: string, status = 'True') => job({ status: { conditions: [{ type, status }] } });
const mounting = (claimName: string) => ({ volumes: [{ persistentVolumeClaim: { claimName } }] });
const storage: any = {
  volumeClaims: ['scratch', 'durable'].map((name) => ({
    metadata: { name, namespace: 'default' },
    spec: { volumeName: name },
  })),
  volumes: [
    { metadata: { name: 'scratch', annotations: { [PROVISIONED_BY]: SCRATCH.provisioner } } },
    { metadata: { name: 'durable' } },
  ],
};
const obstaclesOf = (pods: any[], workloads: any[] = []) => useOf({ pods, workloads, ...storage }).obstacles;

describe('hibernation is prevented, with one reason, by', () => {
  it.each([
    ['a Job with a pod', [pod(ownedBy('Job'))], [job()], 'Job default/owner has not finished.'],
    ['a Job between two attempts', [], [withCondition('Failed', 'False')], 'has not finished'],
    ['the pod of a Job that is not known yet', [pod(ownedBy('Job'))], [], 'runs to completion'],
    ['a bare pod', [pod({ ownerReferences: [] })], [], 'No controller would recreate pod default/p'],
    [
      'a pending bare pod',
      [pod({ ownerReferences: [] }, { nodeName: undefined }, 'Pending')],
      [],
      'No controller',
    ],
    [
      'a do-not-disrupt pod',
      [pod({ annotations: { [ANNOTATIONS.doNotDisrupt]: 'true' } })],
      [],
      'do-not-disrupt',
    ],
    ['a scratch volume', [pod({}, mounting('scratch'))], [], 'PersistentVolumeClaim scratch'],
    ["a DaemonSet's scratch volume", [pod(ownedBy('DaemonSet'), mounting('scratch'))], [], 'would be lost'],
  ])('%s', (_, pods, workloads, reason) => {
    expect(obstaclesOf(pods, workloads)).toEqual([expect.stringContaining(reason)]);
  });
});

describe('hibernation is not prevented by', () => {
  it.each([
    ["a Deployment's pod, or a scratch volume that no pod uses", [pod()], []],
    ['a durable volume', [pod(ownedBy('StatefulSet'), mounting('durable'))], []],
    ['a Job that has ended', [], [withCondition('Complete'), withCondition('Failed')]],
    ['a Job that is suspended or being deleted', [], [job({ spec: { suspend: true } }), job({}, DELETING)]],
    ['a bare pod that has finished', [pod({ ownerReferences: [] }, mounting('scratch'), 'Succeeded')], []],
    ['a bare pod that is being deleted', [pod({ ownerReferences: [], ...DELETING })], []],
  ])('%s', (_, pods, workloads) => {
    expect(obstaclesOf(pods, workloads)).toEqual([]);
  });
});

it('gives at most ten reasons', () => {
  expect(obstaclesOf(Array.from({ length: 500 }, () => pod({ ownerReferences: [] })))).toHaveLength(10);
});

it('counts only the pods that need a node', () => {
  const others = [pod(ownedBy('DaemonSet')), pod({ annotations: { [ANNOTATIONS.notDemand]: 'true' } })];
  expect(useOf({ pods: others })).toMatchObject({ hasPods: false, busyNodes: new Set() });
  expect(useOf({ pods: [...others, pod({}, { nodeName: 'b' })] })).toMatchObject({
    hasPods: true,
    busyNodes: new Set(['b']),
  });
});
