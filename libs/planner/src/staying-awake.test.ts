import { describe, expect, it } from '@jest/globals';
import { ANNOTATIONS, DURABLE } from '@ebbtide/sdk';
import type { ClusterState } from './state';
import { node, NOW, ownedBy, planFor, pod } from './testing';

type Case = [string, Partial<ClusterState>];

const DAY = 86_400_000;
const mounting = pod('p', '1', { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }] });
const helper = pod('helper', '1', {}, { annotations: { [ANNOTATIONS.notDemand]: 'true' } });
const scheduled = { status: { conditions: [{ type: 'PodScheduled', status: 'True' }] } };

function withClaim(spec = {}, annotations = {}): Partial<ClusterState> {
  return {
    pods: [mounting],
    storageClasses: [{ metadata: { name: 'durable' }, provisioner: DURABLE.driver }],
    volumeClaims: [
      {
        metadata: { name: 'data', annotations },
        spec: { storageClassName: 'durable', ...spec },
        status: { phase: 'Pending' },
      },
    ],
  };
}

function workload(kind: string, spec: object, status: object = {}): any {
  return { kind, metadata: { name: 'web', uid: 'web', generation: 1 }, spec, status };
}

function refusedByQuota(hard: string): Partial<ClusterState> {
  const message = 'pods "a" is forbidden: exceeded quota: q, requested: cpu=500m,pods=1, used: cpu=1,pods=1';
  const conditions = [{ type: 'ReplicaFailure', status: 'True', message }];
  return {
    workloads: [workload('ReplicaSet', {}, { observedGeneration: 1, conditions })],
    quotas: [{ metadata: { name: 'q' }, spec: { hard: { cpu: hard } }, status: { used: { cpu: '1' } } }],
  };
}

describe('a cluster may sleep', () => {
  it.each<Case>([
    ['a pod that no shape fits', { pods: [pod('p', '99')] }],
    ['a selector that no shape has', { pods: [pod('p', '1', { nodeSelector: { gpu: 'yes' } })] }],
    ['a gated pod', { pods: [pod('p', '1', { schedulingGates: [{ name: 'g' }] })] }],
    ['a missing PersistentVolumeClaim', { pods: [mounting] }],
    ['a refused PersistentVolumeClaim', withClaim({}, { [ANNOTATIONS.refused]: 'Too large.' })],
    ['a quota that is full', refusedByQuota('1499m')],
    ['a max-price below every shape', { pods: [pod('p', '1')], maxPricePerHour: 1 }],
    ['a pod that names a node which does not exist', { pods: [pod('p', '1', { nodeName: 'typo' })] }],
    ['a resource whose operator is not installed', { unreconciled: ['Thing a'] }],
    [
      'a ReplicaSet of pods that no shape fits, with more to come',
      {
        pods: [pod('p', '99', {}, ownedBy('ReplicaSet'))],
        workloads: [workload('ReplicaSet', { replicas: 5 }, { observedGeneration: 1 })],
      },
    ],
  ])('with %s', (_, state) => {
    expect(planFor(state)).toMatchObject({ rent: [], demand: undefined, memory: { noDemandSince: NOW } });
  });

  it('once renting for a pod has stopped', () => {
    const state = { pods: [pod('p', '1')] };
    const { rent, memory } = planFor(state);
    const rejection = { refusedBy: new Set<string>(), failed: new Set(['a', 'b', 'c']), waiting: 1 };
    const rejections = new Map([...rent[0]!.byOwner.keys()].map((kind) => [kind, rejection]));
    expect(planFor(state, NOW, { ...memory, rejections })).toMatchObject({ rent: [], demand: undefined });
  });
});

describe('a cluster stays awake', () => {
  it.each<[...Case, string]>([
    [
      'a node that the market withholds',
      { pods: [pod('p', '1')] },
      'A node is being rented for pod default/p.',
    ],
    ['a volume that is being made', withClaim(), 'A volume is being provisioned for pod default/p.'],
    [
      'a pod whose node has gone',
      { pods: [{ ...pod('p', '1', { nodeName: 'gone' }), ...scheduled }] },
      'Pod default/p has not finished.',
    ],
    [
      'a pod that waits for a draining node to leave room under the cap',
      { pods: [pod('p', '1')], nodes: [node({ state: 'draining' })], maxNodes: 1 },
      'Pod default/p waits.',
    ],
    [
      'a helper that is needed',
      { pods: [helper], unreconciled: ['Thing a'] },
      'A node is being rented for pod default/helper.',
    ],
  ])('without limit for %s', (_, state, demand) => {
    const later = planFor(state, NOW + DAY, planFor(state).memory);
    expect(later).toMatchObject({ demand, memory: { noDemandSince: undefined } });
  });

  it.each<[...Case, number]>([
    ['Deployment default/web waits for its controller.', { workloads: [workload('Deployment', {})] }, 2],
    [
      'Job default/web waits to try again.',
      { workloads: [workload('Job', {}, { startTime: 'x', failed: 1 })] },
      15,
    ],
    [
      'ReplicaSet default/web has room in its quota again, and waits to try again.',
      refusedByQuota('1500m'),
      17,
    ],
    ['Pod default/p waits for its PersistentVolumeClaim.', withClaim({ volumeName: 'absent' }), 2],
    [
      'Namespace a is being deleted.',
      { namespaces: [{ metadata: { name: 'a', deletionTimestamp: 'x' } }] },
      2,
    ],
  ])('for a limited time: %s', (demand, state, minutes) => {
    const end = NOW + minutes * 60_000;
    const { memory } = planFor(state);
    expect(planFor(state, end - 1, memory)).toMatchObject({ demand, requeueAt: end });
    const lapsed = planFor(state, end, memory);
    expect(lapsed).toMatchObject({ demand: undefined, memory: { noDemandSince: end } });
    expect(planFor(state, end + DAY, lapsed.memory).demand).toBeUndefined();
  });

  it('anew for each failure of a Job', () => {
    const after = (failed: number) => ({ workloads: [workload('Job', {}, { startTime: 'x', failed })] });
    expect(planFor(after(2), NOW + DAY, planFor(after(1)).memory).demand).toMatch('try again');
  });
});
