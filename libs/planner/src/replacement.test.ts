import { expect, it } from '@jest/globals';
import type { ExistingNode } from './state';
import { planFor, pod as requesting } from './testing';

const shape = { name: 'small', cpu: 2, memory: '4Gi', pods: 10, pricePerHour: 1 };
const node = (name: string, replaceAt: number, more: Partial<ExistingNode> = {}): ExistingNode => ({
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
const planAt = (now: number, nodes: ExistingNode[], pods: any[], more = {}) =>
  planFor({ nodes, pods, shapes: [shape], holdMs: 0, maxNodes: 2, ...more }, now);
const [a, b] = [node('a', 100), node('b', 110)];
const demandPods = [pod('a'), pod('b')];

it('does nothing before a node is due, and says when that is', () => {
  expect(planAt(99, [a, b], demandPods)).toMatchObject({ successor: undefined, release: [], requeueAt: 100 });
});

it('rents one successor, for the earliest, and exceeds max-nodes by no more than one', () => {
  expect(planAt(120, [b, a], demandPods).successor).toMatchObject({ shape: 'small', replaces: ['a'] });
  expect(planAt(120, [b, a], demandPods, { maxNodes: 1 }).successor).toBeUndefined();
});

it('drains the old node only once its successor is Ready, and starts no other until it is gone', () => {
  const next = (state: ExistingNode['state']) => node('c', 900, { state, replaces: ['a'] });
  const roomy = { maxNodes: 9 };
  expect(planAt(120, [a, b, next('launching')], demandPods, roomy)).toMatchObject({
    successor: undefined,
    release: [],
  });
  expect(planAt(120, [a, b, next('ready')], demandPods, roomy)).toMatchObject({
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
  expect(planAt(120, nodes, [pod('a')])).toMatchObject({ release: [], requeueAt: 130 });
});

it('releases an idle node with no successor, even within its hold', () => {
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
  expect(planAt(144, [a], pods)).toMatchObject({ successor: undefined, requeueAt: 145 });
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
    release: [{ node: 'a', evict: true, reason: expect.stringContaining('is released first') }],
  });
});

it('lets only one node at a time go first', () => {
  const tight = { maxPricePerHour: 2 };
  expect(planAt(120, [a, b], demandPods, tight).release).toMatchObject([{ node: 'a' }]);
  expect(planAt(120, [{ ...a, state: 'draining' }, b], demandPods, tight).release).toEqual([]);
});

it('rents the successor in the zone of the old node, where its volumes are', () => {
  expect(planAt(100, [{ ...a, zone: 'b' }], [pod('a')], { zones: ['a', 'b'] }).successor).toMatchObject({
    zone: 'b',
  });
});

const bare = (nodeName: string) => pod(nodeName, { name: `bare-on-${nodeName}`, ownerReferences: [] });
const successorOfA = node('c', 900, { replaces: ['a'] });
const late = requesting('late', '1');

it("moves a pinned pod's neighbours as early as any others", () => {
  const pods = [bare('a'), pod('a')];
  expect(planAt(100, [a], pods).successor).toMatchObject({ replaces: ['a'] });
  expect(planAt(101, [a, successorOfA], pods).release).toMatchObject([{ node: 'a', evict: true }]);
});

it('goes on to the next node while only a pinned pod keeps the first, and rents no second successor for that', () => {
  const [nodes, pods] = [
    [a, b, successorOfA],
    [bare('a'), pod('b'), pod('c')],
  ];
  expect(planAt(120, nodes, pods, { maxNodes: 3 })).toMatchObject({
    successor: { replaces: ['b'] },
    release: [],
  });
  expect(planAt(150, nodes, pods, { maxNodes: 3 })).toMatchObject({ successor: undefined, release: [] });
});

it("moves a pinned pod's neighbours with no successor, if the budget allows none and they fit elsewhere", () => {
  const [nodes, tight] = [[a, node('b', 900)], { maxPricePerHour: 2 }];
  const pods = (cpu: string) => [
    bare('a'),
    requesting('web', '1', { nodeName: 'a' }, pod('a').metadata),
    requesting('other', cpu, { nodeName: 'b' }),
  ];
  expect(planAt(100, nodes, pods('100m'), tight).release).toEqual([
    { node: 'a', evict: true, reason: expect.stringContaining('contract ends') },
  ]);
  expect(planAt(100, nodes, pods('1500m'), tight).release).toEqual([]);
});

it('counts on no room on a node that is due', () => {
  expect(planAt(99, [a], [bare('a'), late]).rent).toEqual([]);
  expect(planAt(100, [a], [bare('a'), late]).rent).toMatchObject([{ pods: ['default/late'] }]);
});

it('rents the successor of a pinned node at once if a pod waits at the cap', () => {
  expect(planAt(100, [a], [bare('a'), late], { maxNodes: 1 }).successor).toMatchObject({ replaces: ['a'] });
});

const faulty = node('a', 5_000, { fault: "The node can't start pods." });
const unstarted = { ...bare('a'), status: { phase: 'Pending' } };

it('replaces a faulty node like one that expires: the successor first, and then by eviction', () => {
  expect(planAt(1, [faulty], [pod('a')], { maxNodes: 1 })).toMatchObject({
    successor: { replaces: ['a'], reason: "It replaces a. The node can't start pods." },
    release: [],
  });
  expect(planAt(1, [faulty, successorOfA], [pod('a')]).release).toEqual([
    { node: 'a', evict: true, reason: faulty.fault },
  ]);
  expect(planAt(1, [faulty], [], { holdMs: 1e6 }).release).toEqual([{ node: 'a', reason: faulty.fault }]);
});

it('moves a pinned pod off a faulty node only if it has not started', () => {
  expect(planAt(1, [faulty, successorOfA], [unstarted]).release).toMatchObject([{ node: 'a' }]);
  const plan = planAt(1, [faulty], [bare('a')]);
  expect(plan).toMatchObject({ successor: undefined, release: [] });
  expect(plan.explain().nodes[0]!.reason).toContain(faulty.fault);
});

it("does not spend the one node past the cap on a faulty node that would outlast another's expiry", () => {
  const pods = [bare('a'), pod('a'), pod('b')];
  expect(planAt(1, [faulty, b], pods)).toMatchObject({ successor: undefined, release: [{ node: 'a' }] });
  expect(planAt(1, [faulty, b], pods, { maxNodes: 3 }).successor).toMatchObject({ replaces: ['a'] });
});

it('moves nothing onto a faulty successor, and releases that at once if no pod has started there', () => {
  const nodes = [a, { ...successorOfA, fault: faulty.fault }];
  const pods = [pod('a'), { ...pod('c'), status: { phase: 'Pending' } }];
  expect(planAt(120, nodes, pods, { maxNodes: 1 })).toMatchObject({
    successor: undefined,
    release: [{ node: 'c', evict: true }],
  });
});

it("does not hold another node's replacement back for one whose drain fails", () => {
  const existing = { ...faulty, kept: { reason: 'A budget allows no eviction.', until: 500 } };
  for (const state of ['ready', 'draining'] as const) {
    const nodes = [{ ...existing, state }, b, successorOfA];
    expect(planAt(120, nodes, demandPods, { maxNodes: 9 }).successor).toMatchObject({ replaces: ['b'] });
    // The cap is passed already, so its pods go to the successor that there is.
    expect(planAt(120, nodes, demandPods)).toMatchObject({
      successor: undefined,
      release: [{ node: 'b', evict: true }],
    });
  }
});

it('rents no successor for unstarted pods that a drain could not make again, unless a pod waits at the cap', () => {
  const nodes = [{ ...faulty, kept: { reason: 'Admission refuses the copy.', until: 500 } }];
  const plan = planAt(1, nodes, [unstarted]);
  expect(plan).toMatchObject({ successor: undefined, release: [] });
  expect(plan.explain().nodes[0]!.reason).toContain('Admission refuses the copy.');
  expect(planAt(1, nodes, [unstarted, late], { maxNodes: 1 }).successor).toMatchObject({ replaces: ['a'] });
});

it('rents no successor for unstarted pods beside one that stays', () => {
  expect(planAt(1, [faulty], [unstarted, pod('a', { ownerReferences: [] })])).toMatchObject({
    successor: undefined,
    release: [{ node: 'a', evict: true }],
  });
});

it('tells a pod that waits on the budget which pod keeps a cordoned node, and until when', () => {
  const reasonAt = (now: number, pods: any[]) =>
    planAt(now, [a], pods, { maxPricePerHour: 1 }).explain().pods[0]!.reason;
  expect(reasonAt(100, [bare('a'), late])).toBe(
    'It needs another node, and max-price is 1 an hour. Node a counts against that limit, but is due for replacement and takes no new pod. It stays until its pods can go, or until 1970-01-01T00:00:00.155Z. No controller would recreate pod default/bare-on-a if it were evicted.',
  );
  expect(reasonAt(100, [pod('a'), late])).toBe('It needs another node, and max-price is 1 an hour.');
});
