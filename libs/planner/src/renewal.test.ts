import { expect, it } from '@jest/globals';
import type { HeldNode } from './state';
import { planFor } from './testing';

const shape = { name: 'small', cpu: 2, memory: '4Gi', pods: 10, pricePerHour: 1 };
const node = (name: string, replaceAt: number, more: Partial<HeldNode> = {}): HeldNode => ({
  name,
  shape,
  state: 'ready',
  expiry: { replaceAt, lastCall: replaceAt + 45, deadline: replaceAt + 55, at: replaceAt + 60 },
  ...more,
});
const pod = (nodeName: string, metadata = {}): any => ({
  metadata: {
    name: `on-${nodeName}`,
    ownerReferences: [{ kind: 'ReplicaSet', controller: true }],
    ...metadata,
  },
  spec: { nodeName, containers: [] },
});
const planAt = (now: number, nodes: HeldNode[], pods: any[], more = {}) =>
  planFor({ nodes, pods, shapes: [shape], holdMs: 0, maxNodes: 2, ...more }, now);
const [a, b] = [node('a', 100), node('b', 110)];
const work = [pod('a'), pod('b')];

it('does nothing before a node is due, and says when that is', () => {
  expect(planAt(99, [a, b], work)).toMatchObject({ successor: undefined, release: [], revisitAt: 100 });
});

it('rents one successor, for the earliest, and passes the cap by no more than one', () => {
  expect(planAt(120, [b, a], work).successor).toMatchObject({ shape: 'small', replaces: ['a'] });
  expect(planAt(120, [b, a], work, { maxNodes: 1 }).successor).toBeUndefined();
});

it('drains the old node only once its successor is Ready, and starts no other until it is gone', () => {
  const next = (state: HeldNode['state']) => node('c', 900, { state, replaces: ['a'] });
  const roomy = { maxNodes: 9 };
  expect(planAt(120, [a, b, next('coming')], work, roomy)).toMatchObject({
    successor: undefined,
    release: [],
  });
  expect(planAt(120, [a, b, next('ready')], work, roomy)).toMatchObject({
    successor: undefined,
    release: [{ node: 'a', evict: true }],
  });
  expect(planAt(120, [{ ...a, state: 'draining' }, b, next('ready')], [pod('b')], roomy)).toMatchObject({
    successor: undefined,
    release: [],
  });
  expect(planAt(120, [b, next('ready')], [pod('b'), pod('c')]).successor).toMatchObject({ replaces: ['b'] });
});

it('does not drain again before the pause after a failed drain is over', () => {
  const nodes = [
    { ...a, kept: { reason: 'A drain failed.', until: 130 } },
    node('c', 900, { replaces: ['a'] }),
  ];
  expect(planAt(120, nodes, [pod('a')])).toMatchObject({ release: [], revisitAt: 130 });
});

it('gives an idle node back with no successor, even within its hold', () => {
  const { successor, release } = planAt(100, [a], [], { holdMs: 1e6 });
  expect([successor, release]).toEqual([
    undefined,
    [{ node: 'a', reason: expect.stringContaining('contract ends') }],
  ]);
});

it('drains first if the shape is no longer offered', () => {
  expect(planAt(100, [a], [pod('a')], { shapes: [] })).toMatchObject({
    successor: undefined,
    release: [{ node: 'a', evict: true }],
  });
});

it.each([
  { ownerReferences: [] },
  { ownerReferences: [{ kind: 'Job', controller: true }] },
  { annotations: { 'ebbtide.dev/do-not-disrupt': 'true' } },
  { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
  { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } },
])('leaves a pod with %j until the deadline, and rents its successor only shortly before', (metadata) => {
  const pods = [pod('a', metadata)];
  expect(planAt(144, [a], pods)).toMatchObject({ successor: undefined, revisitAt: 145 });
  expect(planAt(145, [a], pods).successor).toMatchObject({ replaces: ['a'] });
  expect(planAt(150, [a, node('c', 900, { replaces: ['a'] })], pods).release).toEqual([]);
});

it('rents a successor that just meets the budget, and otherwise lets the old node go first', () => {
  expect(planAt(100, [a], [pod('a')], { maxPricePerHour: 2 })).toMatchObject({
    successor: { replaces: ['a'] },
    release: [],
  });
  expect(planAt(100, [a], [pod('a')], { maxPricePerHour: 1.9 })).toMatchObject({
    successor: undefined,
    release: [{ node: 'a', evict: true, reason: expect.stringContaining('goes first') }],
  });
});

it('lets only one node at a time go first', () => {
  const tight = { maxPricePerHour: 2 };
  expect(planAt(120, [a, b], work, tight).release).toMatchObject([{ node: 'a' }]);
  expect(planAt(120, [{ ...a, state: 'draining' }, b], work, tight).release).toEqual([]);
});

it('rents the successor in the zone of the old node, where its volumes are', () => {
  expect(planAt(100, [{ ...a, zone: 'b' }], [pod('a')], { zones: ['a', 'b'] }).successor).toMatchObject({
    zone: 'b',
  });
});
