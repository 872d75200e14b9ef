import { expect, it } from '@jest/globals';
import type { Memory } from './memory';
import type { ClusterState } from './state';
import { large, node, NOW, ownedBy, planFor, pod, small } from './testing';

const on = (nodeName: string, cpu: string, metadata = {}, spec = {}) =>
  pod(
    `on-${nodeName}`,
    cpu,
    { nodeName, ...spec },
    { ...ownedBy('ReplicaSet'), labels: { app: 'web' }, ...metadata },
  );
/** The plan once the pods have been the same for the hold. */
const later = (state: Partial<ClusterState>, now = NOW, memory?: Memory) =>
  planFor(state, now + 60_000, planFor(state, now, memory).memory);
const oversized = { nodes: [node({ shape: large })], pods: [on('n', '1')] };
const halves = { nodes: [node({ name: 'a' }), node({ name: 'b' })], pods: [on('a', '500m'), on('b', '1')] };
const budget = (name: string, disruptionsAllowed: number) => ({
  metadata: { name },
  spec: { selector: {} },
  status: { disruptionsAllowed },
});
const NO_MOVE = { successor: undefined, release: [] };

it('drains a node whose pods fit on the others, once they have been steady', () => {
  expect(planFor(halves)).toMatchObject({ ...NO_MOVE, requeueAt: NOW + 60_000 });
  expect(later(halves)).toMatchObject({ successor: undefined, release: [{ node: 'a', evict: true }] });
});

it('starts a cheaper node first, and drains the old one when that is Ready', () => {
  const { memory, ...begun } = later(oversized);
  expect(begun).toMatchObject({ successor: { shape: 'small', replaces: ['n'] }, release: [] });
  const beside = (state: 'launching' | 'ready') =>
    planFor(
      { ...oversized, nodes: [...oversized.nodes, node({ name: 'next', state, replaces: ['n'] })] },
      NOW * 2,
      memory,
    );
  expect(beside('launching')).toMatchObject(NO_MOVE);
  expect(beside('ready').release).toMatchObject([{ node: 'n', evict: true }]);
});

it('replaces several nodes by one', () => {
  const names = ['a', 'b', 'c', 'd'];
  const state = { nodes: names.map((name) => node({ name })), pods: names.map((name) => on(name, '2')) };
  expect(later(state).successor).toMatchObject({ shape: 'large', replaces: names });
});

it.each([
  [63, true],
  [64, false],
])('replaces a node at 70 by one at %d: %s', (pricePerHour, moves) => {
  expect(later({ ...oversized, shapes: [{ ...small, pricePerHour }, large] }).successor !== undefined).toBe(
    moves,
  );
});

it.each<[string, any]>([
  ['No controller would recreate', { pods: [on('n', '1', { ownerReferences: [] })] }],
  ['runs to completion', { pods: [on('n', '1', ownedBy('Job'))] }],
  ['is annotated', { pods: [on('n', '1', { annotations: { 'ebbtide.dev/do-not-disrupt': 'true' } })] }],
  ['budget one allows no eviction', { budgets: [budget('one', 0)] }],
  ['two disruption budgets', { budgets: [budget('one', 1), budget('two', 1)] }],
  ['max-nodes leaves no room', { maxNodes: 1 }],
  ['max-price leaves no room', { maxPricePerHour: 89 }],
  [
    'A drain failed',
    { nodes: [node({ shape: large, kept: { reason: 'A drain failed.', until: NOW * 2 } })] },
  ],
  ['would not save', { spare: { cpu: 4_000, memory: 0 } }],
])('keeps a node, and says "%s"', (reason, state) => {
  const kept = later({ ...oversized, ...state });
  expect(kept).toMatchObject(NO_MOVE);
  expect(kept.explain().nodes[0].reason).toContain(reason);
});

it('moves a pod whose budget allows it', () => {
  expect(later({ ...oversized, budgets: [budget('one', 1) as any] }).successor).toBeDefined();
});

it.each([
  [{}, true],
  [{ type: 'Recreate' }, false],
  [{ rollingUpdate: { maxSurge: 0 } }, false],
  [{ rollingUpdate: { maxSurge: '0%' } }, false],
])('moves a lone replica only if its strategy allows a second beside it: %j', (strategy, moves) => {
  const workloads: any[] = [
    { kind: 'Deployment', metadata: { name: 'web' }, spec: { replicas: 1, strategy } },
    { kind: 'ReplicaSet', metadata: { name: 'web', ...ownedBy('Deployment') } },
  ];
  expect(later({ ...oversized, workloads }).successor !== undefined).toBe(moves);
});

it('does not put together pods that must be apart', () => {
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'web' } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  expect(later({ ...halves, pods: [on('a', '500m', {}, { affinity }), on('b', '1')] })).toMatchObject(
    NO_MOVE,
  );
});

it('does not try again after the scheduler undid a move, until the workloads change', () => {
  const { memory, release } = later(halves);
  expect(release).toHaveLength(1);
  const undone = { nodes: [node({ name: 'b' }), node({ name: 'c' })], pods: [on('b', '1'), on('c', '500m')] };
  expect(planFor(undone, NOW * 100, memory)).toMatchObject(NO_MOVE);
  expect(later(undone, NOW * 100, memory)).toMatchObject({ ...NO_MOVE, requeueAt: undefined });
  const changed = { ...undone, pods: [on('b', '1'), on('c', '500m', ownedBy('ReplicaSet', 'next'))] };
  expect(planFor(changed, NOW + 120_000, memory)).toMatchObject(NO_MOVE);
  expect(planFor(changed, NOW * 100, memory).release).toHaveLength(1);
});

it('counts the successor as a domain of a spread, since it is there before any pod moves', () => {
  const constraint = {
    topologyKey: 'kubernetes.io/hostname',
    maxSkew: 1,
    labelSelector: { matchLabels: { app: 'web' } },
    nodeAffinityPolicy: 'Ignore',
  };
  const only = (shape: string) => ({ nodeSelector: { 'node.kubernetes.io/instance-type': shape } });
  const spread = { ...only('small'), topologySpreadConstraints: [constraint] };
  const state = {
    nodes: [...halves.nodes, node({ name: 'c', shape: large })],
    pods: [
      on('a', '100m', {}, spread),
      on('b', '1', {}, spread),
      on('c', '100m', { labels: {} }, only('large')),
    ],
  };
  expect(later(state)).toMatchObject(NO_MOVE);
});

it('keeps a node whose pod uses a scratch volume, and says so', () => {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const withVolumeOf = (provisioner: string) =>
    later({
      ...oversized,
      pods: [on('n', '1', {}, { volumes })],
      volumeClaims: [{ metadata: { name: 'data' }, spec: { volumeName: 'v' } }],
      volumes: [{ metadata: { name: 'v', annotations: { 'pv.kubernetes.io/provisioned-by': provisioner } } }],
    });
  expect(withVolumeOf('nfs.example.com').successor).toBeDefined();
  const plan = withVolumeOf('ebbtide.dev/scratch');
  expect(plan).toMatchObject(NO_MOVE);
  expect(plan.explain().nodes[0]!.reason).toContain('uses the PersistentVolumeClaim data');
});
