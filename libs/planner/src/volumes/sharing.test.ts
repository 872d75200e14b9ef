import { describe, expect, it } from '@jest/globals';
import { attachedElsewhereLabel } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';
import { large, NOW, ownedBy, pod } from '../testing';
import { able, bound, planLater, planNow, user } from './testing';

const sharer = (name: string, cpu: string, spec = {}, metadata = {}) =>
  user(name, cpu, ['data'], spec, metadata);
const terminating = { deletionTimestamp: new Date(NOW + 600_000).toISOString() };
const unschedulable = (waiting: Pod): Pod => ({
  ...waiting,
  status: { conditions: [{ type: 'PodScheduled', status: 'False' }] },
});

describe('pods that share a volume that is attached', () => {
  const nodes = [able({ name: 'empty' }), able()];
  const running = sharer('a', '1', { nodeName: 'n' });

  it('go to its node', () => {
    expect(planNow({ nodes, pods: [running, sharer('b', '1')] }).explain().pods).toMatchObject([
      { reason: 'It has room on n.' },
    ]);
  });

  it('go there even if it can attach no more', () => {
    const pvcs = ['data', ...Array.from({ length: 15 }, (_, index) => `v${index}`)];
    const pods = [user('a', '1', pvcs, { nodeName: 'n' }), sharer('b', '1')];
    expect(planNow({ nodes, pods })).toMatchObject({ rent: [], unplaced: [] });
  });

  it('rent and keep no other node if they do not fit there, nor do their expected siblings', () => {
    const workloads: any = [
      { kind: 'ReplicaSet', metadata: { name: 'web', uid: 'web' }, spec: { replicas: 9 } },
    ];
    expect(planNow({ nodes, workloads, pods: [running, sharer('b', '2')], holdMs: 0 })).toMatchObject({
      rent: [],
      release: [{ node: 'empty' }],
      unplaced: [{ reason: expect.stringContaining('PersistentVolumeClaim data is attached to node n') }],
    });
  });

  it('take along the pods with which they share another', () => {
    const pods = [running, user('b', '1', ['data', 'more']), user('c', '1', ['more'])];
    expect(planNow({ nodes, pods })).toMatchObject({ rent: [], unplaced: [{ pod: 'default/c' }] });
  });

  it('cannot use another that is attached elsewhere', () => {
    const pods = [running, user('b', '1', ['more'], { nodeName: 'empty' }), user('c', '1', ['data', 'more'])];
    expect(planNow({ nodes, pods }).unplaced[0]?.reason).toContain(
      'attached to different nodes, n and empty',
    );
  });
});

describe('pods that share a volume and all wait', () => {
  const pair = [sharer('a', '1500m'), sharer('b', '1500m')];

  it('get one node, though two would cost less, and no second while it comes', () => {
    expect(planNow({ pods: pair }).rent).toMatchObject([
      { shape: 'large', pods: ['default/a', 'default/b'] },
    ]);
    const coming = planNow({ pods: pair, nodes: [able({ shape: large, state: 'launching' })] });
    expect(coming.rent).toEqual([]);
    expect(coming.explain().pods).toMatchObject([{ cause: 'NodeComing' }, { cause: 'NodeComing' }]);
  });

  it('count it once', () => {
    const pods = Array.from({ length: 40 }, (_, index) => sharer(`p${index}`, '10m'));
    expect(planNow({ pods }).rent).toMatchObject([{ shape: 'small', pods: { length: 40 } }]);
  });

  it('get a shape that suits them all', () => {
    const nodeSelector = { 'node.kubernetes.io/instance-type': 'large' };
    expect(planNow({ pods: [sharer('a', '1'), sharer('b', '1', { nodeSelector })] }).rent).toMatchObject([
      { shape: 'large', pods: { length: 2 } },
    ]);
  });

  const port = { containers: [{ name: 'c', ports: [{ hostPort: 80 }] }] };
  it.each([
    ['their size', [sharer('a', '5'), sharer('b', '5')]],
    ['a host port', [sharer('a', '1', port), sharer('b', '1', port)]],
  ])('get only one node if %s keeps them apart', (_, pods) => {
    expect(planNow({ pods })).toMatchObject({
      rent: [{ pods: ['default/a'] }],
      unplaced: [
        { pod: 'default/b', reason: expect.stringContaining('PersistentVolumeClaim data must run on one') },
      ],
    });
  });

  it('are all named when a limit leaves them waiting', () => {
    expect(planNow({ pods: pair, maxNodes: 0 })).toMatchObject({
      unplaced: { length: 2 },
      limited: { pods: ['default/a', 'default/b'] },
    });
  });
});

describe('a pod that is leaving', () => {
  const once = bound('data');
  once.volumeClaims[0]!.spec!.accessModes = ['ReadWriteOncePod'];
  const leavers = [
    ['terminating', able(), sharer('old', '2', { nodeName: 'n' }, terminating)],
    ['on a draining node', able({ state: 'draining' }), sharer('old', '100m', { nodeName: 'n' })],
  ] as const;

  it.each(leavers)('and is %s lets its replacement rent a node, and keep it', (_, existing, old) => {
    for (const storage of [bound('data'), once]) {
      const state = { pods: [old, unschedulable(sharer('new', '1'))], ...storage };
      expect(planNow({ ...state, nodes: [existing] }).rent).toMatchObject([{ pods: ['default/new'] }]);
      const waited = planLater({ ...state, nodes: [existing, able({ name: 'next' })], holdMs: 0 });
      expect(waited).toMatchObject({ rent: [], release: [], unplaced: [] });
    }
  });

  it('and has gone leaves its replacement a node for as long as the detach takes', () => {
    const nodes = [able({}, { [attachedElsewhereLabel('data')]: 'true' })];
    expect(planLater({ nodes, pods: [unschedulable(sharer('new', '1'))], holdMs: 0 })).toMatchObject({
      rent: [],
      release: [],
    });
  });

  it.each([
    ['is yet to be evicted', {}, 'large'],
    ['is a terminating pod of a StatefulSet', { ...terminating, ...ownedBy('StatefulSet', 'db') }, 'large'],
    ['has been replaced', terminating, 'small'],
  ])('and %s (%j) makes its group rent a %s node', (_, metadata, shape) => {
    const pods = [sharer('old', '1500m', { nodeName: 'n' }, metadata), sharer('new', '1500m')];
    expect(planNow({ nodes: [able({ state: 'draining' })], pods }).rent).toMatchObject([
      { shape, pods: ['default/new'] },
    ]);
  });
});

describe('consolidation', () => {
  const pair = [sharer('a', '800m', { nodeName: 'n' }), sharer('b', '800m', { nodeName: 'n' })];

  it('does not split pods that share a volume over two nodes', () => {
    const nodes = [able(), able({ name: 'x' }), able({ name: 'y' })];
    const halves = ['x', 'y'].map((nodeName) => pod(nodeName, '1', { nodeName }));
    expect(planLater({ nodes, pods: [...pair, ...halves] }).release).toEqual([]);
  });

  it('moves them together, to a node that also holds those that wait for room beside them', () => {
    const nodes = [able({ shape: { ...large, pods: 2 } })];
    expect(planLater({ nodes, pods: pair }).successor).toMatchObject({ shape: 'small' });
    expect(planLater({ nodes, pods: [...pair, sharer('c', '800m')] }).successor).toBeUndefined();
  });
});
