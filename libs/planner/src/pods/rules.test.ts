import { expect, it } from '@jest/globals';
import { node, NOW, planFor, pod, pods, rented } from '../testing';

const [HOST, ZONE] = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];
const web = { labels: { app: 'web' } };
const labelSelector = { matchLabels: web.labels };
const rule = (kind: string, topologyKey: string, more = {}) => ({
  affinity: {
    [kind]: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey, labelSelector, ...more }] },
  },
});
const spread = (topologyKey: string, more = {}) => ({
  topologySpreadConstraints: [{ topologyKey, labelSelector, maxSkew: 1, ...more }],
});

it.each<[string, object, number, number]>([
  ['anti-affinity over hosts', rule('podAntiAffinity', HOST), 3, 3],
  ['anti-affinity over zones', rule('podAntiAffinity', ZONE), 2, 2],
  ['anti-affinity to another namespace', rule('podAntiAffinity', HOST, { namespaces: ['other'] }), 1, 3],
  ['affinity to themselves', rule('podAffinity', HOST), 1, 3],
  ['affinity to pods that are nowhere', rule('podAffinity', ZONE, { namespaces: ['other'] }), 0, 0],
  ['a spread over zones', spread(ZONE), 1, 3],
  ['a spread over at least two zones', spread(ZONE, { minDomains: 2 }), 2, 3],
  ['a spread over more zones than there are', spread(ZONE, { minDomains: 3 }), 2, 2],
  ['a spread whose selector is empty', spread(ZONE, { minDomains: 3, labelSelector: {} }), 1, 3],
  ['a spread over a label that no node has', spread('rack'), 0, 0],
  ['a spread that is only a wish', spread('rack', { whenUnsatisfiable: 'ScheduleAnyway' }), 1, 3],
  [
    'rules that are null',
    { affinity: { podAffinity: null }, tolerations: null, containers: [{ ports: null }] },
    1,
    3,
  ],
])('three pods with %s', (_, spec, nodes, placed) => {
  const { rent, order } = planFor({ pods: pods(3, '100m', spec, web), zones: ['a', 'b'] });
  expect([rent.length, order.length]).toEqual([nodes, placed]);
});

it.each<[object, object, number]>([
  [{}, { protocol: 'TCP' }, 2],
  [{}, { protocol: 'UDP' }, 1],
  [{}, { hostIP: '192.0.2.1' }, 2],
  [{ hostIP: '192.0.2.1' }, { hostIP: '192.0.2.2' }, 1],
])('the same host port with %j and with %j takes %d nodes', (one, other, nodes) => {
  const both = [one, other].map((port, at) =>
    pod(`p${at}`, '0', { containers: [{ ports: [{ hostPort: 80, ...port }] }] }),
  );
  expect(rented({ pods: both })).toHaveLength(nodes);
});

it('counts a pod that is slow to end for an anti-affinity, but not for a spread', () => {
  const ending = pod(
    'old',
    '0',
    { nodeName: 'n' },
    { ...web, deletionTimestamp: new Date(NOW + 600_000).toISOString() },
  );
  const beside = (spec: object) => rented({ pods: [ending, pod('new', '0', spec, web)], nodes: [node()] });
  expect([beside(rule('podAntiAffinity', HOST)), beside(spread(HOST, { minDomains: 2 }))]).toEqual([
    ['small'],
    [],
  ]);
});
