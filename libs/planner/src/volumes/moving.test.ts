import { expect, it } from '@jest/globals';
import { attachedElsewhereLabel } from '@ebbtide/sdk';
import { large, NOW, ownedBy } from '../testing';
import { able, durableVolume, planLater, planNow, user } from './testing';

const on = (nodeName: string, name = 'p', pvc = name) => user(name, '500m', [pvc], { nodeName });
const oversized = { nodes: [able({ shape: large })], pods: [on('n')] };
const lone = (type: string): any[] => [
  { kind: 'ReplicaSet', metadata: { name: 'web', ...ownedBy('Deployment') }, spec: { replicas: 0 } },
  { kind: 'Deployment', metadata: { name: 'web' }, spec: { replicas: 1, strategy: { type } } },
];
const budget = (disruptionsAllowed: number): any => ({
  metadata: { name: 'b' },
  spec: { selector: {}, minAvailable: 1 },
  status: { disruptionsAllowed, currentHealthy: 1 + disruptionsAllowed },
});

it('rents a node for a pod with a durable volume, from zero nodes', () => {
  expect(planNow({ pods: [user('p', '1', ['data'])] }).rent).toMatchObject([{ shape: 'small' }]);
});

it("keeps to what a tenant added to a durable volume's node affinity", () => {
  const volumes = [durableVolume('data', { key: 'rack', operator: 'Exists' })];
  const state = { pods: [user('p', '1', ['data'])], volumes };
  expect(planNow(state).unplaced[0]?.reason).toContain('node affinity of the volume');
  expect(planNow({ ...state, shapes: [{ ...large, labels: { rack: '1' } }] }).rent).toHaveLength(1);
});

it('moves a pod to a node that is barred only while its volume is attached elsewhere', () => {
  const nodes = [able({ name: 'a' }), able({ name: 'b' }, { [attachedElsewhereLabel('p')]: 'true' })];
  const pods = [on('a'), user('other', '1', [], { nodeName: 'b' }, { ownerReferences: [] })];
  expect(planLater({ nodes, pods }).release).toMatchObject([{ node: 'a', evict: true }]);
});

it('replaces its node at expiry and at an upgrade', () => {
  const expiry = { replaceAt: NOW, lastCall: NOW * 2, at: NOW * 3 };
  for (const old of [able({ expiry }), able({ outdated: true })])
    expect(planNow({ nodes: [old], pods: [on('n')] }).successor).toMatchObject({ replaces: ['n'] });
});

it.each(['Recreate', 'RollingUpdate'])('consolidates the lone replica of a %s Deployment', (type) => {
  expect(planLater({ ...oversized, workloads: lone(type) }).successor).toMatchObject({ shape: 'small' });
});

it('does not count on a successor to satisfy the budget of a pod with a PersistentVolumeClaim', () => {
  const guarded = { workloads: lone('RollingUpdate'), budgets: [budget(0)] };
  for (const nodes of [oversized.nodes, [able({ outdated: true })]]) {
    const plain = user('p', '500m', [], { nodeName: 'n' });
    expect(planLater({ ...guarded, nodes, pods: [plain] }).successor).toBeDefined();
    const kept = planLater({ ...guarded, nodes, pods: [on('n')] });
    expect(kept.successor).toBeUndefined();
    expect(kept.explain().nodes[0]?.reason).toContain('budget b allows no eviction');
  }
});

it('moves pods that share a volume only if their budget lets them go at once', () => {
  const pods = [on('n', 'a', 'shared'), on('n', 'b', 'shared')];
  for (const nodes of [oversized.nodes, [able({ outdated: true })]]) {
    expect(planLater({ nodes, pods, budgets: [budget(2)] }).successor).toBeDefined();
    const kept = planLater({ nodes, pods, budgets: [budget(1)] });
    expect(kept.successor).toBeUndefined();
    expect(kept.explain().nodes[0]?.reason).toContain('must move together');
  }
});
