import { describe, expect, it } from '@jest/globals';
import type { Shape } from '@ebbtide/sdk';
import type { Pod, Toleration } from 'kubernetes-types/core/v1';
import { plan, type ClusterState, type HeldNode } from './plan';

const small: Shape = { name: 'small', cpu: 2, memory: '4Gi', pods: 10, pricePerHour: 20 };
const large: Shape = { name: 'large', cpu: 8, memory: '16Gi', pods: 10, pricePerHour: 70 };
const NOW = 1_000_000;

function pod(name: string, cpu: string, spec = {}, metadata = {}): Pod {
  return {
    metadata: { name, ...metadata },
    spec: { containers: [{ name, resources: { requests: { cpu } } }], ...spec },
  };
}
const pods = (count: number, cpu: string) => Array.from({ length: count }, (_, i) => pod(`p${i}`, cpu));
const node = (more: Partial<HeldNode> = {}): HeldNode => ({
  name: 'n',
  shape: small,
  state: 'ready',
  ...more,
});
const ofDaemonSet = { ownerReferences: [{ kind: 'DaemonSet', controller: true }] };

function planFor(state: Partial<ClusterState>, now = NOW) {
  const empty = { pods: [], daemons: [], nodes: [], commonLabels: {}, idleSince: new Map() };
  return plan({ ...empty, shapes: [small, large], holdMs: 60_000, maxNodes: 10, ...state }, now);
}
const rented = (state: Partial<ClusterState>) =>
  planFor(state)
    .rent.map(({ shape }) => shape)
    .sort();

describe('renting', () => {
  it.each<[string, Partial<ClusterState>, string[]]>([
    ['the cheapest shape that fits', { pods: pods(1, '2') }, ['small']],
    ['small nodes while they cost less', { pods: pods(3, '2') }, ['small', 'small', 'small']],
    ['a large node once it costs less', { pods: pods(4, '2') }, ['large']],
    ['a mix of shapes', { pods: pods(5, '2') }, ['large', 'small']],
    ['by the number of pods too', { pods: pods(11, '0') }, ['small', 'small']],
    ['a dearer shape to stay under the cap', { pods: pods(2, '2'), maxNodes: 1 }, ['large']],
    [
      'around what a shape reserves',
      { pods: pods(1, '2'), shapes: [{ ...small, reserved: { cpu: '1m' } }, large] },
      ['large'],
    ],
    ['nothing when a node has room', { pods: pods(1, '2'), nodes: [node()] }, []],
    ['nothing when a node is coming', { pods: pods(1, '2'), nodes: [node({ state: 'coming' })] }, []],
    ['despite a draining node', { pods: pods(1, '2'), nodes: [node({ state: 'draining' })] }, ['small']],
    ['despite a cordoned node', { pods: pods(1, '2'), nodes: [node({ cordoned: true })] }, ['small']],
    [
      'when bound pods took the room',
      { pods: [pod('a', '1', { nodeName: 'n' }), pod('b', '2')], nodes: [node()] },
      ['small'],
    ],
  ])('rents %s', (_, state, shapes) => {
    expect(rented(state)).toEqual(shapes);
  });

  it.each<[string, Pod]>([
    ['gated', pod('p', '1', { schedulingGates: [{ name: 'wait' }] })],
    ['finished', { ...pod('p', '1'), status: { phase: 'Succeeded' } }],
    ['being deleted', pod('p', '1', {}, { deletionTimestamp: '2026-01-01T00:00:00Z' })],
    ["a DaemonSet's", pod('p', '1', {}, ofDaemonSet)],
    ['a mirror', pod('p', '1', {}, { annotations: { 'kubernetes.io/config.mirror': 'x' } })],
  ])('passes over a pod that is %s', (_, idle) => {
    expect(planFor({ pods: [idle] })).toMatchObject({ rent: [], unplaced: [] });
  });

  it.each<[string, Pod]>([
    ['has room for its 9000m of CPU', pod('bad', '9')],
    ['node selector', pod('bad', '1', { nodeSelector: { gpu: 'yes' } })],
    ["can't be read", pod('bad', 'lots')],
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
    expect(rented({ pods: pods(1, '2'), daemons: [pod('d', '100m').spec!] })).toEqual(['large']);
  });

  it('take no room on a shape that they do not select', () => {
    const daemon = pod('d', '1', { nodeSelector: { 'node.kubernetes.io/instance-type': 'large' } });
    expect(rented({ pods: pods(1, '2'), daemons: [daemon.spec!] })).toEqual(['small']);
  });

  it('count once when their pod exists', () => {
    const daemon = pod('d', '1', { nodeName: 'n' }, ofDaemonSet);
    expect(rented({ pods: [daemon, pod('p', '1')], daemons: [daemon.spec!], nodes: [node()] })).toEqual([]);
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

describe('the hold', () => {
  const longIdle = new Map([['n', 0]]);

  it('keeps an idle node until it ends, and says when that is', () => {
    const { idleSince, revisitAt } = planFor({ nodes: [node()] });
    expect(revisitAt).toBe(NOW + 60_000);
    expect(planFor({ nodes: [node()], idleSince }, NOW + 59_999).release).toEqual([]);
    expect(planFor({ nodes: [node()], idleSince }, NOW + 60_000).release).toEqual([
      { node: 'n', reason: expect.stringContaining('60s') },
    ]);
  });

  it('releases at once when it is 0', () => {
    expect(planFor({ nodes: [node()], holdMs: 0 }).release).toHaveLength(1);
  });

  it.each([
    ['bound to the node', pod('p', '1', { nodeName: 'n' })],
    ['on its way', pod('p', '1')],
  ])('starts again with a pod %s', (_, work) => {
    const { release, idleSince } = planFor({ pods: [work], nodes: [node()], idleSince: longIdle });
    expect([release, [...idleSince]]).toEqual([[], []]);
  });

  it("is not stopped by a DaemonSet's pod", () => {
    const daemon = pod('d', '1', { nodeName: 'n' }, ofDaemonSet);
    expect(planFor({ pods: [daemon], nodes: [node()], idleSince: longIdle }).release).toHaveLength(1);
  });

  it('runs for a coming node only when the cluster has no work', () => {
    const state = { nodes: [node({ state: 'coming' })], holdMs: 0 };
    expect(planFor(state).release).toHaveLength(1);
    expect(planFor({ ...state, pods: pods(1, '8') }).release).toEqual([]);
  });
});
