import { expect, it } from '@jest/globals';
import type { ClusterState } from '../state';
import { NOW, ownedBy, planFor, pod } from '../testing';
import { able, bound, durableClass, planNow, user, withStorage } from './testing';

const created = { creationTimestamp: new Date(NOW).toISOString() };
const late = { ...durableClass, metadata: { name: 'late' }, volumeBindingMode: 'WaitForFirstConsumer' };
const pending = (name: string, storageClassName = 'durable', metadata = {}) => ({
  storageClasses: [durableClass, late],
  volumeClaims: [
    { metadata: { name, ...metadata }, spec: { storageClassName }, status: { phase: 'Pending' } },
  ],
});
const set: any = {
  kind: 'StatefulSet',
  metadata: { name: 'web', uid: 'web' },
  spec: { replicas: 2, volumeClaimTemplates: [{ metadata: { name: 'data' } }] },
};
const first = pod(
  'web-0',
  '2',
  { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data-web-0' } }] },
  { ...ownedBy('StatefulSet'), ...created },
);
const plain = user('p', '1', ['data'], {}, created);
const ephemeral = pod(
  'p',
  '1',
  { volumes: [{ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec: {} } } }] },
  created,
);

it.each<[string, string, Partial<ClusterState>]>([
  ['is Pending', 'data is not bound yet', { pods: [plain], ...pending('data') }],
  [
    'is Pending in a class that binds late',
    'data is not bound yet',
    { pods: [plain], ...pending('data', 'late') },
  ],
  ['is ephemeral, and not made yet', 'p-tmp has not been created yet', { pods: [ephemeral] }],
  [
    "is ephemeral, and its predecessor's is being deleted",
    'p-tmp has not been created yet',
    { pods: [ephemeral], ...pending('p-tmp', 'durable', { deletionTimestamp: 'x' }) },
  ],
  [
    'comes from a template, and has not been seen',
    'data-web-0 has not been created yet',
    { pods: [first], workloads: [set], volumeClaims: [] },
  ],
])('rents no node, and keeps one for two minutes, if the PersistentVolumeClaim %s', (_, reason, state) => {
  expect(planNow(state)).toMatchObject({ rent: [], memory: { noDemandSince: undefined } });
  const existing = withStorage({ ...state, nodes: [able()], holdMs: 0 });
  const kept = planFor(existing);
  expect(kept).toMatchObject({ rent: [], release: [], requeueAt: NOW + 120_000 });
  expect(kept.explain().pods).toMatchObject([{ reason: `Its PersistentVolumeClaim ${reason}.` }]);
  expect(planFor(existing, NOW + 120_000).release).toMatchObject([{ node: 'n' }]);
});

it.each(['durable', 'late'])('gives the reason for a refusal in the class %s, and keeps no node', (name) => {
  const annotations = { 'ebbtide.dev/refused': 'The account is over its quota.' };
  const state = { pods: [plain], ...pending('data', name, { annotations }) };
  expect(planNow(state)).toMatchObject({
    rent: [],
    unplaced: [{ reason: 'Its PersistentVolumeClaim data was refused. The account is over its quota.' }],
  });
  expect(planNow({ ...state, nodes: [able()], holdMs: 0 }).release).toHaveLength(1);
});

it("rents for a StatefulSet's expected pod only once its PersistentVolumeClaim is Bound", () => {
  const state = { workloads: [set], pods: [first] };
  expect(planNow(state).rent).toMatchObject([{ pods: ['default/web-0'] }]);
  expect(planNow({ ...state, ...bound('data-web-0', 'data-web-1') }).rent).toHaveLength(2);
});

it("keeps a node for a StatefulSet's expected pod while the first one's volume is provisioned", () => {
  const nodes = [able({ name: 'a' }), able({ name: 'b' })];
  expect(
    planNow({ workloads: [set], pods: [first], nodes, holdMs: 0, ...pending('data-web-0') }).release,
  ).toEqual([]);
});

it('lets no pod that waits for provisioning take the room of one that could run', () => {
  const pods = [plain, pod('ready', '1500m')];
  expect(planNow({ pods, nodes: [able()], ...pending('data') }).rent).toEqual([]);
});
