import { expect, it } from '@jest/globals';
import { node, NOW, planFor, pod, pods } from './testing';

it.each<[string, string, object]>([
  ['Renting', 'No node has room', {}],
  ['NodeComing', 'n, which is not Ready', { nodes: [node({ state: 'launching' })] }],
  ['HasRoom', 'room on n', { nodes: [node()] }],
  ['Limited', 'max-price is 1', { maxPricePerHour: 1 }],
  ['NoNodeHelps', '9000m of CPU', { pods: pods(1, '9') }],
  ['NoNodeHelps', 'gate wait', { pods: pods(1, '1', { schedulingGates: [{ name: 'wait' }] }) }],
])('explains a waiting pod once, as %s with "%s"', (cause, reason, state) => {
  expect(planFor({ pods: pods(1, '1'), ...state }).explain().pods).toEqual([
    { pod: 'default/p0', cause, reason: expect.stringContaining(reason), next: expect.any(String) },
  ]);
});

it.each<[string, object]>([
  ['It is idle, and is kept', {}],
  ['held no work for the cluster', { holdMs: 0 }],
  ['being drained', { nodes: [node({ state: 'draining' })] }],
  ['It is cordoned', { nodes: [node({ node: { spec: { unschedulable: true } } })] }],
  ['has room for default/p0', { pods: pods(1, '1') }],
  ['runs default/p0, default/p1, default/p2 and 2 more', { pods: pods(5, '0', { nodeName: 'n' }) }],
])('says of a node "%s"', (reason, state) => {
  expect(planFor({ nodes: [node()], ...state }).explain().nodes[0].reason).toContain(reason);
});

it('says when an idle node goes', () => {
  const at = new Date(NOW + 60_000).toISOString();
  expect(planFor({ nodes: [node()] }).explain().nodes[0]).toMatchObject({ at, releaseAt: at });
});

it('suggests the not-demand annotation only when helpers alone keep a node', () => {
  const hintFor = (...names: string[]) =>
    planFor({ nodes: [node()], pods: names.map((name) => pod(name, '0', { nodeName: 'n' })) }).explain()
      .nodes[0].hint;
  expect(hintFor('cert-manager-1')).toContain('ebbtide.dev/not-demand');
  expect(hintFor('cert-manager-1', 'shop')).toBeUndefined();
});
