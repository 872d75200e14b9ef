import { describe, expect, it } from '@jest/globals';
import { OUTDATED } from './replacement';
import type { ClusterState, ExistingNode } from './state';
import { node, NOW, ownedBy, planFor, pod, small } from './testing';

const old = (name: string, more: Partial<ExistingNode> = {}) => node({ name, outdated: true, ...more });
const next = (state: ExistingNode['state'], more = {}) =>
  node({ name: 'c', state, replaces: ['a'], requestedAt: NOW - 9, ...more });
const on = (nodeName: string, metadata = {}) =>
  pod(
    `on-${nodeName}`,
    '1500m',
    { nodeName },
    { labels: { on: nodeName }, ...ownedBy('ReplicaSet'), ...metadata },
  );
const planOf = (nodes: ExistingNode[], pods = [on('a'), on('b')], more: Partial<ClusterState> = {}) =>
  planFor({ nodes, pods, shapes: [small], ...more });
const [a, b] = [old('a'), old('b')];
const nothing = { successor: undefined, release: [] };
const budgets = [{ metadata: { name: 'strict' }, spec: { selector: { matchLabels: { on: 'a' } } } }];

describe('outdated nodes', () => {
  it('get one successor at a time, which may exceed max-nodes by one', () => {
    expect(planOf([a, b], undefined, { maxNodes: 2 })).toMatchObject({
      successor: { replaces: ['a'], reason: `It replaces a. ${OUTDATED}` },
      release: [],
    });
    expect(planOf([a, b, next('launching')])).toMatchObject(nothing);
    expect(planOf([a, b, next('ready')])).toMatchObject({
      successor: undefined,
      release: [{ node: 'a', evict: true, reason: OUTDATED }],
    });
    expect(planOf([{ ...a, state: 'draining' }, b, next('ready')], [on('b'), on('c')])).toMatchObject(
      nothing,
    );
    expect(planOf([b, next('ready')], [on('b'), on('c')]).successor).toMatchObject({ replaces: ['b'] });
  });

  it('go within their hold if they are empty, but not while they hold the spare capacity', () => {
    expect(planOf([a], []).release).toEqual([{ node: 'a', reason: OUTDATED }]);
    const spare = { cpu: 1_000, memory: 0 };
    expect(planOf([a], [], { spare })).toMatchObject({ successor: { replaces: ['a'] }, release: [] });
    expect(planOf([a, next('launching')], [], { spare })).toMatchObject(nothing);
    expect(planOf([a, next('ready')], [], { spare }).release).toMatchObject([{ node: 'a' }]);
  });

  it.each([
    ['do-not-disrupt', [on('a', { annotations: { 'ebbtide.dev/do-not-disrupt': 'true' } }), on('b')], {}],
    ['disruption budget strict', [on('a'), on('b')], { budgets }],
  ])('stay for a pod with %s, say so, and hold back no other', (cause, pods, more) => {
    const plan = planOf([a, b], pods, more);
    expect(plan).toMatchObject({ successor: { replaces: ['b'] }, release: [] });
    const [explained] = plan.explain().nodes;
    expect(explained?.reason).toContain(OUTDATED);
    expect(explained?.reason).toContain(cause);
    expect(explained?.next).toContain('once its pods can move');
  });

  it('release the successor if a budget has stopped the drain', () => {
    const kept = { ...a, kept: { reason: 'A budget refused.', until: NOW + 9 } };
    expect(planOf([kept, next('ready')], [on('a')], { budgets, holdMs: 0 })).toMatchObject({
      successor: undefined,
      release: [{ node: 'c' }],
    });
  });

  it('never hold back a node that expires', () => {
    const expiry = { replaceAt: NOW, lastCall: NOW + 45, deadline: NOW + 55, at: NOW + 60 };
    expect(planOf([a, { ...b, expiry }, next('launching')]).successor).toMatchObject({
      replaces: ['b'],
      reason: expect.stringContaining('contract ends'),
    });
  });

  it('go first where the price leaves no room, each only once the last has been replaced', () => {
    const tight = { maxPricePerHour: 2 * small.pricePerHour };
    const moved = [pod('moved', '1500m'), on('b')];
    expect(planOf([a, b], undefined, tight).release).toMatchObject([{ node: 'a', atOnce: true }]);
    expect(planOf([{ ...a, state: 'draining' }, b], moved, tight)).toMatchObject(nothing);
    expect(planOf([b, node({ name: 'c', state: 'launching' })], moved, tight)).toMatchObject(nothing);
    expect(planOf([b, node({ name: 'c' })], [on('b'), on('c')], tight).release).toMatchObject([
      { node: 'b' },
    ]);
  });

  describe('that must go first, under a disruption budget', () => {
    const web = (name: string, nodeName: string, cpu = '700m', metadata = {}) =>
      pod(name, cpu, { nodeName }, { labels: { on: 'a' }, ...ownedBy('ReplicaSet'), ...metadata });
    const pods = [web('w1', 'a'), web('w2', 'a'), on('b')];
    const allowing = (disruptionsAllowed: number): Partial<ClusterState> => ({
      maxPricePerHour: 2 * small.pricePerHour,
      budgets: budgets.map((budget) => ({
        ...budget,
        status: { disruptionsAllowed, currentHealthy: 2, desiredHealthy: 0, expectedPods: 2 },
      })),
    });
    const fresh = node({ name: 'b' });

    it('go if it lets all their pods go at once', () => {
      expect(planOf([a, fresh], pods, allowing(2)).release).toMatchObject([{ node: 'a', atOnce: true }]);
    });

    it('stay if it would stop the drain halfway, say so, and hold back no other', () => {
      const plan = planOf([a, b], pods, allowing(1));
      expect(plan.release).toMatchObject([{ node: 'b' }]);
      expect(plan.explain().nodes[0]?.reason).toContain(
        'strict allows only 1 of its 2 pods on this node to be evicted at once',
      );
    });

    it('stay until the deadline if they expire, and never drain beside one that went ahead', () => {
      const expiry = { replaceAt: NOW, lastCall: NOW + 45, deadline: NOW + 55, at: NOW + 60 };
      expect(planOf([{ ...a, expiry }, fresh], pods, allowing(1))).toMatchObject(nothing);
      const ahead = node({ name: 'b', expiry, state: 'draining' });
      expect(planOf([{ ...a, expiry }, ahead], pods, allowing(2))).toMatchObject(nothing);
    });

    it('stay for the budget of helpers only beside another node', () => {
      const marked = { annotations: { 'ebbtide.dev/not-demand': 'true' } };
      const helped = [web('h', 'a', '1m', marked), { ...on('b'), spec: on('a').spec }];
      expect(planOf([a, fresh], [...helped, on('b')], allowing(0))).toMatchObject(nothing);
      const alone = { ...allowing(0), maxPricePerHour: small.pricePerHour };
      expect(planOf([a], helped, alone).release).toMatchObject([{ node: 'a' }]);
    });

    it('are consolidated if their pods fit on the other nodes', () => {
      const light = [web('w1', 'a', '100m'), web('w2', 'a', '100m'), on('b')];
      const state = { nodes: [a, fresh], pods: light, shapes: [small], ...allowing(1) };
      const later = planFor(state, NOW + 60_000, planFor(state).memory);
      expect(later.release).toMatchObject([{ node: 'a', evict: true }]);
    });
  });

  it('keep a successor that is outdated itself, while another drains onto it', () => {
    expect(planOf([a, next('ready', { outdated: true })], [on('a')]).release).toMatchObject([{ node: 'a' }]);
  });
});

describe('the time without demand', () => {
  it('counts from the first plan that finds none, and anew after any', () => {
    const idle = planFor({}).memory;
    expect(planFor({}, NOW + 5, idle).memory.noDemandSince).toBe(NOW);
    const busy = planFor({ pods: [pod('p', '1')] }, NOW + 6, idle).memory;
    expect(planFor({}, NOW + 7, busy).memory.noDemandSince).toBe(NOW + 7);
  });

  it('does not run with spare capacity', () => {
    expect(planFor({ spare: { cpu: 1, memory: 0 } }).memory.noDemandSince).toBeUndefined();
  });

  it('runs with only finished pods, DaemonSet pods and helpers', () => {
    const pods = [
      { ...pod('done', '1'), status: { phase: 'Succeeded' } },
      pod('agent', '1', {}, ownedBy('DaemonSet')),
      pod('helper', '1', {}, { annotations: { 'ebbtide.dev/not-demand': 'true' } }),
    ];
    expect(planFor({ pods }).memory.noDemandSince).toBe(NOW);
  });
});
