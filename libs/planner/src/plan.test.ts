import { describe, expect, it } from '@jest/globals';
import type { Shape } from '@ebbtide/sdk';
import type { Pod, Toleration } from 'kubernetes-types/core/v1';
import type { ClusterState } from './state';
import { large, node, NOW, ownedBy, planFor, pod, pods, rented, small } from './testing';

const ofDaemonSet = ownedBy('DaemonSet', 'd');

describe('renting', () => {
  it.each<[string, Partial<ClusterState>, string[]]>([
    ['the cheapest shape that fits', { pods: pods(1, '2') }, ['small']],
    ['small nodes while they cost less', { pods: pods(3, '2') }, ['small', 'small', 'small']],
    ['a large node once it costs less', { pods: pods(4, '2') }, ['large']],
    ['a mix of shapes', { pods: pods(5, '2') }, ['large', 'small']],
    ['by the number of pods too', { pods: pods(11, '0') }, ['small', 'small']],
    ['a more expensive shape to stay under the cap', { pods: pods(2, '2'), maxNodes: 1 }, ['large']],
    [
      'around what a shape reserves',
      { pods: pods(1, '2'), shapes: [{ ...small, reserved: { cpu: '1m' } }, large] },
      ['large'],
    ],
    ['nothing when a node has room', { pods: pods(1, '2'), nodes: [node()] }, []],
    ['nothing when a node is coming', { pods: pods(1, '2'), nodes: [node({ state: 'launching' })] }, []],
    ['despite a draining node', { pods: pods(1, '2'), nodes: [node({ state: 'draining' })] }, ['small']],
    [
      'despite a cordoned node',
      { pods: pods(1, '2'), nodes: [node({ node: { spec: { unschedulable: true } } })] },
      ['small'],
    ],
    [
      'when bound pods took the room',
      { pods: [pod('a', '1', { nodeName: 'n' }), pod('b', '2')], nodes: [node()] },
      ['small'],
    ],
  ])('rents %s', (_, state, shapes) => {
    expect(rented(state)).toEqual(shapes);
  });

  it.each<[string, Pod]>([
    ['finished', { ...pod('p', '1'), status: { phase: 'Succeeded' } }],
    ['being deleted', pod('p', '1', {}, { deletionTimestamp: '2026-01-01T00:00:00Z' })],
    ["a DaemonSet's", pod('p', '1', {}, ofDaemonSet)],
    ['a mirror', pod('p', '1', {}, { annotations: { 'kubernetes.io/config.mirror': 'x' } })],
  ])('ignores a pod that is %s', (_, idle) => {
    expect(planFor({ pods: [idle] })).toMatchObject({ rent: [], unplaced: [] });
  });

  it.each<[string, Pod]>([
    ['has room for its 9000m of CPU', pod('bad', '9')],
    ['node selector', pod('bad', '1', { nodeSelector: { gpu: 'yes' } })],
    ['scheduling gate wait', pod('bad', '1', { schedulingGates: [{ name: 'wait' }] })],
    ['"lots" is not a quantity', pod('bad', 'lots')],
  ])('explains a pod with "%s", and still places the others', (reason, bad) => {
    expect(planFor({ pods: [bad, pod('good', '1', {}, { namespace: 'shop' })] })).toMatchObject({
      rent: [{ shape: 'small', pods: ['shop/good'] }],
      unplaced: [{ pod: 'default/bad', reason: expect.stringContaining(reason) }],
    });
  });

  it.each([1, 2])('names a cap of %d when two draining nodes use it up', (maxNodes) => {
    const nodes = ['a', 'b'].map((name) => node({ name, state: 'draining' }));
    expect(planFor({ pods: pods(1, '1'), nodes, maxNodes })).toMatchObject({
      rent: [],
      unplaced: [{ reason: expect.stringContaining(`max-nodes is ${maxNodes}`) }],
    });
  });
});

describe('DaemonSets', () => {
  it('take room on a new node', () => {
    expect(rented({ pods: pods(1, '2'), daemons: [pod('d', '100m')] })).toEqual(['large']);
  });

  it('take no room on a shape that they do not select', () => {
    const daemon = pod('d', '1', { nodeSelector: { 'node.kubernetes.io/instance-type': 'large' } });
    expect(rented({ pods: pods(1, '2'), daemons: [daemon] })).toEqual(['small']);
  });

  it('count once when their pod exists', () => {
    const daemon = pod('d', '1', { nodeName: 'n' }, ofDaemonSet);
    expect(rented({ pods: [daemon, pod('p', '1')], daemons: [daemon], nodes: [node()] })).toEqual([]);
  });
});

describe('selectors and taints', () => {
  it("matches a selector against the shape's labels and the common ones", () => {
    const shapes = [small, { ...large, labels: { disk: 'ssd' } }];
    const picky = pod('p', '1', { nodeSelector: { disk: 'ssd', os: 'linux' } });
    expect(rented({ pods: [picky], shapes, commonLabels: { os: 'linux' } })).toEqual(['large']);
  });

  it.each<[Toleration | undefined, string]>([
    [undefined, 'large'],
    [{ key: 'team', value: 'a' }, 'small'],
    [{ key: 'team', value: 'b' }, 'large'],
    [{ key: 'team', operator: 'Exists' }, 'small'],
    [{ key: 'other', operator: 'Exists' }, 'large'],
    [{ operator: 'Exists' }, 'small'],
    [{ key: 'team', value: 'a', effect: 'NoExecute' }, 'large'],
  ])('with a taint on the small shape, the toleration %j gets %s', (toleration, shape) => {
    const shapes: Shape[] = [
      { ...small, taints: [{ key: 'team', value: 'a', effect: 'NoSchedule' }] },
      large,
    ];
    expect(rented({ pods: [pod('p', '1', { tolerations: toleration && [toleration] })], shapes })).toEqual([
      shape,
    ]);
  });

  it('lets a pod past a taint that is only a preference', () => {
    const shapes: Shape[] = [{ ...small, taints: [{ key: 'team', effect: 'PreferNoSchedule' }] }];
    expect(rented({ pods: pods(1, '1'), shapes })).toEqual(['small']);
  });
});

describe('the hold time of an idle node', () => {
  const longIdle = planFor({ nodes: [node()] }, 0).memory;

  it('keeps an idle node until it ends, and says when that is', () => {
    const { memory, requeueAt } = planFor({ nodes: [node()] });
    expect(requeueAt).toBe(NOW + 60_000);
    expect(planFor({ nodes: [node()] }, NOW + 59_999, memory).release).toEqual([]);
    expect(planFor({ nodes: [node()] }, NOW + 60_000, memory).release).toEqual([
      { node: 'n', reason: expect.stringContaining('60s') },
    ]);
  });

  it('releases at once when it is 0', () => {
    expect(planFor({ nodes: [node()], holdMs: 0 }).release).toHaveLength(1);
  });

  it.each([
    ['bound to the node', pod('p', '1', { nodeName: 'n' })],
    ['on its way', pod('p', '1')],
  ])('starts again with a pod %s', (_, demandPods) => {
    const { release, memory } = planFor({ pods: [demandPods], nodes: [node()] }, NOW, longIdle);
    expect(release).toEqual([]);
    expect(planFor({ nodes: [node()] }, NOW + 1, memory)).toMatchObject({
      release: [],
      requeueAt: NOW + 60_001,
    });
  });

  it("is not stopped by a DaemonSet's pod", () => {
    const daemon = pod('d', '1', { nodeName: 'n' }, ofDaemonSet);
    expect(planFor({ pods: [daemon], nodes: [node()] }, NOW, longIdle).release).toHaveLength(1);
  });

  it('runs for a launching node only when the cluster has no work', () => {
    const state = { nodes: [node({ state: 'launching' })], holdMs: 0 };
    expect(planFor(state).release).toHaveLength(1);
    expect(planFor({ ...state, pods: pods(1, '8') }).release).toEqual([]);
  });

  it('releases an idle node beside a busy one, counting from when it was Ready', () => {
    const busy = (state: 'launching' | 'ready') => ({
      pods: [pod('p', '1', { nodeName: 'busy' })],
      nodes: [node({ name: 'busy' }), node({ state })],
    });
    const { memory, release } = planFor(busy('ready'), NOW, planFor(busy('launching'), 0).memory);
    expect(release).toEqual([]);
    expect(planFor(busy('ready'), NOW + 60_000, memory).release).toMatchObject([{ node: 'n' }]);
  });
});

describe('limits', () => {
  it('names the budget and the pods that it leaves waiting', () => {
    expect(planFor({ pods: pods(2, '2'), maxPricePerHour: 39 })).toMatchObject({
      rent: [{ shape: 'small' }],
      limited: { limit: 'max-price', pods: ['default/p1'] },
      unplaced: [{ reason: expect.stringContaining('max-price is 39') }],
    });
  });

  it('meets a budget exactly, whatever decimal fractions add up to', () => {
    const shape = { ...small, pricePerHour: 0.1 };
    const state = { pods: pods(3, '2'), shapes: [shape], nodes: [node({ shape })], maxPricePerHour: 0.3 };
    expect(rented(state)).toEqual(['small', 'small']);
  });

  it('serves one pod of a high priority before many small ones', () => {
    const state = {
      pods: [...pods(4, '500m'), pod('vip', '2', { priority: 1 })],
      shapes: [small],
      maxNodes: 1,
    };
    expect(planFor(state).rent).toMatchObject([{ pods: ['default/vip'] }]);
  });
});

describe('spare capacity', () => {
  const spare = { cpu: 1_000, memory: 0 };
  const beside = (cpu: string) => ({ spare, pods: [pod('p', cpu, { nodeName: 'n' })], nodes: [node()] });

  it('is rented only where the nodes lack it', () => {
    expect([rented(beside('1')), rented(beside('1001m'))]).toEqual([[], ['small']]);
  });

  it('keeps a node past its hold', () => {
    const kept = planFor({ spare, nodes: [node()], holdMs: 0 });
    expect([kept.release, kept.explain().nodes[0].reason]).toEqual([
      [],
      expect.stringContaining('holds spare capacity'),
    ]);
  });

  it('yields to a pod at the cap, and is not listed as a pod that waits', () => {
    const { rent, unplaced } = planFor({ spare, pods: pods(1, '2'), shapes: [small], maxNodes: 1 });
    expect([rent.map((each) => each.pods), unplaced]).toEqual([[['default/p0']], []]);
  });
});

describe('preemption', () => {
  const victim = pod('victim', '2', { nodeName: 'n' });
  const vip = { ...pod('vip', '2', { priority: 9 }), status: { nominatedNodeName: 'n' } };

  it('rents nothing for a pod that the scheduler is making room for', () => {
    expect(planFor({ pods: [victim, vip], nodes: [node()] })).toMatchObject({
      rent: [],
      unplaced: [{ reason: expect.stringContaining('preempting') }],
    });
  });

  it('gives that room to no other pod', () => {
    expect(planFor({ pods: [vip, pod('other', '2')], nodes: [node()] }).rent).toMatchObject([
      { pods: ['default/other'] },
    ]);
  });

  it('rents for it if that node is draining', () => {
    expect(rented({ pods: [vip], nodes: [node({ state: 'draining' })] })).toEqual(['small']);
  });
});

describe('preferences', () => {
  const preference = { matchExpressions: [{ key: 'disk', operator: 'Exists' }] };
  const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference }] };

  it.each([
    [20, 'ssd'],
    [21, 'small'],
  ])('with the preferred shape at %d beside another at 20, rent %s', (pricePerHour, shape) => {
    const shapes = [small, { ...small, name: 'ssd', labels: { disk: 'ssd' }, pricePerHour }];
    expect(rented({ pods: pods(1, '1', { affinity: { nodeAffinity } }), shapes })).toEqual([shape]);
  });

  it('avoid a soft taint where that costs nothing', () => {
    const shy: Shape = { ...small, name: 'shy', taints: [{ key: 'k', effect: 'PreferNoSchedule' }] };
    expect(rented({ pods: pods(1, '1'), shapes: [shy, small] })).toEqual(['small']);
  });
});
