import { expect, it } from '@jest/globals';
import { node, NOW, ownedBy, planFor, pods } from '../testing';

const workload = (kind: string, spec: object, status = {}): any => ({
  kind,
  metadata: { name: 'web', uid: 'web' },
  spec,
  status,
});
const fifty = workload('ReplicaSet', { replicas: 50 });
const planned = (own: any, made = 1, state = {}) =>
  planFor({ pods: pods(made, '1', {}, ownedBy(own.kind)), workloads: [own], ...state }).order.length;
const holds = (type: string) => ({ conditions: [{ type, status: 'True' }] });

it.each([1, 20, 50])('plans a Deployment of 50 as 50 when %d of its pods exist', (made) => {
  const deployment = { ...workload('Deployment', { replicas: 50 }), metadata: { name: 'web', uid: 'top' } };
  expect(planned(fifty, made, { workloads: [deployment, fifty] })).toBe(50);
});

it.each<[string, any, number]>([
  ['a ReplicaSet whose pods are refused', { ...fifty, status: holds('ReplicaFailure') }, 1],
  ['a ReplicaSet that is being deleted', { ...fifty, metadata: { uid: 'web', deletionTimestamp: 'x' } }, 1],
  ['a StatefulSet', workload('StatefulSet', { replicas: 5 }), 5],
  ['a Job', workload('Job', { parallelism: 6, completions: 20 }), 6],
  ['a Job near its end', workload('Job', { parallelism: 6, completions: 20 }, { succeeded: 18 }), 2],
  ['a work queue that has been emptied', workload('Job', { parallelism: 6 }, { succeeded: 1 }), 1],
  ['a suspended Job', workload('Job', { parallelism: 6, suspend: true }), 1],
  ['a failed Job', workload('Job', { parallelism: 6 }, holds('Failed')), 1],
])('plans for %s', (_, own, count) => {
  expect(planned(own)).toBe(count);
});

it('expects nothing of a controller that has got no pod past admission', () => {
  expect(planned(fifty, 0)).toBe(0);
});

it.each<[object, number]>([
  [{ hard: { pods: '7' } }, 7],
  [{ hard: { 'requests.cpu': '3500m' } }, 3],
  [{ hard: { 'limits.cpu': '100' } }, 1],
  [{ hard: { services: '0', 'requests.storage': '0' } }, 50],
  [{ hard: { pods: '7' }, scopes: ['BestEffort'] }, 50],
  [{ hard: { pods: '7' }, scopes: ['NotBestEffort', 'NotTerminating'] }, 7],
  [{ hard: { pods: '7' }, scopes: ['Terminating'] }, 50],
  [
    {
      hard: { pods: '7' },
      scopeSelector: { matchExpressions: [{ scopeName: 'PriorityClass', operator: 'In', values: ['x'] }] },
    },
    50,
  ],
  [
    {
      hard: { pods: '7' },
      scopeSelector: { matchExpressions: [{ scopeName: 'PriorityClass', operator: 'DoesNotExist' }] },
    },
    7,
  ],
])('under the quota %j plans %d of 50', (spec, count) => {
  expect(planned(fifty, 1, { quotas: [{ metadata: { name: 'q' }, spec }] })).toBe(count);
});

it("ignores another namespace's quota", () => {
  expect(
    planned(fifty, 1, { quotas: [{ metadata: { namespace: 'other' }, spec: { hard: { pods: '1' } } }] }),
  ).toBe(50);
});

it("does not tie a StatefulSet's expected pods to the volume of the one that exists", () => {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'own' } }];
  const nowhere = { matchExpressions: [{ key: 'rack', operator: 'Exists' as const }] };
  const storage = {
    volumeClaims: [{ metadata: { name: 'own' }, spec: { volumeName: 'disk' } }],
    volumes: [
      { metadata: { name: 'disk' }, spec: { nodeAffinity: { required: { nodeSelectorTerms: [nowhere] } } } },
    ],
  };
  const own = workload('StatefulSet', {
    replicas: 3,
    volumeClaimTemplates: [{ metadata: { name: 'data' } }],
  });
  expect(
    planFor({ pods: pods(1, '1', { volumes }, ownedBy('StatefulSet')), workloads: [own], ...storage }).order,
  ).toHaveLength(2);
});

it('keeps room, but rents none, for a controller whose pods are all bound, until it has been quiet', () => {
  const metadata = { ...ownedBy('ReplicaSet'), creationTimestamp: new Date(NOW).toISOString() };
  const state = {
    pods: pods(1, '2', { nodeName: 'busy' }, metadata),
    workloads: [fifty],
    nodes: [node({ name: 'busy' }), node()],
    holdMs: 0,
  };
  expect(planFor(state)).toMatchObject({ rent: [], release: [] });
  expect(planFor(state, NOW + 120_000).release).toMatchObject([{ node: 'n' }]);
});

const started = { startTime: '2030-01-01T00:00:00Z' };
const changed = (kind: string, replicas: number, observedGeneration: number) => ({
  ...workload(kind, { replicas }, { observedGeneration }),
  metadata: { uid: 'web', generation: 2 },
});

it.each<[string, boolean, any]>([
  ['a Job that its controller has not seen', true, workload('Job', {})],
  ['a Job whose pod we have not heard of', true, workload('Job', {}, { ...started, active: 1 })],
  ['a Job that will try again', true, workload('Job', {}, { ...started, failed: 1 })],
  ['a Job whose pods are refused', false, workload('Job', {}, started)],
  ['a Job that has given up', false, workload('Job', {}, { ...started, failed: 7, ...holds('Failed') })],
  ['a suspended Job', false, workload('Job', { suspend: true })],
  ["another controller's Job", false, workload('Job', { managedBy: 'example.com/queue' })],
  ['a changed Deployment', true, changed('Deployment', 1, 1)],
  ['a changed ReplicaSet', true, changed('ReplicaSet', 1, 1)],
  ['a changed StatefulSet', true, changed('StatefulSet', 1, 1)],
  ['a Deployment of none', false, changed('Deployment', 0, 1)],
  ['a Deployment that has been seen', false, changed('Deployment', 1, 2)],
])('with no pod, takes %s for demand: %s, and rents nothing', (_, isDemand, own) => {
  const { memory, rent } = planFor({ workloads: [own] });
  expect([memory.noDemandSince, rent]).toEqual([isDemand ? undefined : NOW, []]);
});
