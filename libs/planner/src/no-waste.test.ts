import { describe, expect, it } from '@jest/globals';
import { afterRenting, type Plan } from './plan';
import type { ExistingNode } from './state';
import { large, node, NOW, ownedBy, planFor, pod, small } from './testing';

const made = (at: number) => ({ creationTimestamp: new Date(at).toISOString() });
const refused = (each: any) => ({
  ...each,
  status: { conditions: [{ type: 'PodScheduled', status: 'False' }] },
});
const web = ownedBy('ReplicaSet');

it('stops after three nodes that came out smaller than their shape', () => {
  const pods = [pod('p', '2')];
  const nodes: ExistingNode[] = [];
  let plan = planFor({ pods });
  while (plan.rent.length > 0 && nodes.length < 9) {
    const name = `n${nodes.length}`;
    nodes.push(node({ name, node: { status: { allocatable: { cpu: '1', memory: '4Gi', pods: '10' } } } }));
    plan = planFor({ pods, nodes }, NOW, afterRenting(plan, [name], NOW));
  }
  expect([nodes.length, plan.unplaced]).toEqual([
    3,
    [{ pod: 'default/p', reason: expect.stringContaining('3 nodes') }],
  ]);
});

it('does not count empty nodes as failed if another pod has since made them unfit', () => {
  const inZone = (zone: string) => ({ ...small, name: zone, labels: { zone } });
  const term = { topologyKey: 'zone', labelSelector: { matchLabels: { app: 'rival' } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const nodes = ['a', 'b', 'c', 'd'].map((name) => node({ name, shape: inZone('one') }));
  const pods = [
    pod('rival', '1', { nodeName: 'd' }, { labels: { app: 'rival' } }),
    pod('p', '1', { affinity }, web),
  ];
  const memory = {
    ...planFor({}).memory,
    nominations: new Map(nodes.map(({ name }) => [name, { at: NOW, byOwner: new Map([['web', 1]]) }])),
  };
  expect(planFor({ nodes, pods, shapes: [inZone('one'), inZone('two')] }, NOW, memory).rent).toMatchObject([
    { shape: 'two' },
  ]);
});

it('does not count nodes that took their pods as failed, nor time out because of other pods', () => {
  const nodes = ['a', 'b', 'c', 'd'].map((name) => node({ name }));
  const pods = [
    ...nodes.map(({ name }) => pod(name, '1', { nodeName: name }, web)),
    refused(pod('stuck', '1', {}, web)),
  ];
  const byOwner = new Map([['web', 1]]);
  const memory = {
    ...planFor({}).memory,
    nominations: new Map(nodes.map(({ name }) => [name, { at: NOW, byOwner }])),
  };
  const first = planFor({ nodes, pods: [...pods, pod('other', '0')] }, NOW, memory);
  expect(planFor({ nodes, pods }, NOW + 30_000, first.memory).rent).toMatchObject([
    { pods: ['default/stuck'] },
  ]);
});

it('rents nothing for a StatefulSet whose first pod waits for its volume', () => {
  const set: any = {
    kind: 'StatefulSet',
    metadata: { name: 'web', uid: 'web' },
    spec: { replicas: 3, volumeClaimTemplates: [{ metadata: { name: 'data' } }] },
  };
  const first = pod(
    'web-0',
    '1',
    { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data-web-0' } }] },
    ownedBy('StatefulSet'),
  );
  expect(planFor({ workloads: [set], pods: [first] }).rent).toEqual([]);
});

it('rents no more after a restart for pods older than a node on its way, and does for newer ones', () => {
  const nodes = [node({ state: 'launching', requestedAt: NOW })];
  const pods = [
    pod('a', '2', {}, made(NOW)),
    pod('b', '2', {}, made(NOW)),
    pod('c', '2', {}, made(NOW + 1_000)),
  ];
  expect(planFor({ nodes, pods }).rent).toMatchObject([{ pods: ['default/c'] }]);
});

it("keeps a successor's room for the pods that it is to take over", () => {
  const nodes = [node(), node({ name: 'next', state: 'launching', replaces: ['n'] })];
  expect(
    planFor({ nodes, pods: [pod('old', '2', { nodeName: 'n' }, web), pod('new', '2')] }).rent,
  ).toHaveLength(1);
});

it('consolidates again when the same demand comes back after a consolidation that paid', () => {
  const on = (...names: string[]) => ({
    nodes: [...new Set(names)].map((name) => node({ name })),
    pods: names.map((nodeName, i) => pod(`p${i}`, '1', { nodeName }, web)),
  });
  let plan: Plan | undefined;
  const released = [on('a', 'b'), on('a', 'b'), on('a', 'a'), on('a', 'c'), on('a', 'c')].map(
    (state, step) => (plan = planFor(state, NOW + step * 60_000, plan?.memory)).release.length,
  );
  expect(released).toEqual([0, 1, 0, 0, 1]);
});

it.each([
  [1, 1],
  [2, 0],
])(
  'moves a lone replica under a budget of %d available only if its successor satisfies that',
  (minAvailable, moves) => {
    const workloads: any = [
      { kind: 'Deployment', metadata: { name: 'web' }, spec: { replicas: 1 } },
      {
        kind: 'ReplicaSet',
        metadata: { name: 'web', uid: 'web', ...ownedBy('Deployment') },
        spec: { replicas: 1 },
      },
    ];
    const budgets: any = [
      { spec: { selector: {}, minAvailable }, status: { currentHealthy: 1, disruptionsAllowed: 0 } },
    ];
    const state = {
      workloads,
      budgets,
      nodes: [node({ shape: large })],
      pods: [pod('p', '1', { nodeName: 'n' }, web)],
    };
    expect(planFor(state, NOW + 60_000, planFor(state).memory).successor?.replaces ?? []).toHaveLength(moves);
  },
);

it.each<[string, object, object]>([
  ["an operator's pod that runs to completion", { restartPolicy: 'Never' }, ownedBy('TaskRun')],
  ['a helper that nothing would remake', {}, { annotations: { 'ebbtide.dev/not-demand': 'true' } }],
])('does not move %s to save money', (_, spec, metadata) => {
  const successorWith = (...more: any[]) => {
    const state = { nodes: [node({ shape: large })], pods: [pod('p', '1', { nodeName: 'n' }, web), ...more] };
    return planFor(state, NOW + 60_000, planFor(state).memory).successor?.shape;
  };
  expect([successorWith(), successorWith(pod('q', '0', { nodeName: 'n', ...spec }, metadata))]).toEqual([
    'small',
    undefined,
  ]);
});

it('rents for only one of the pods that share a ReadWriteOncePod PersistentVolumeClaim', () => {
  const volumeClaims: any = [{ metadata: { name: 'own' }, spec: { accessModes: ['ReadWriteOncePod'] } }];
  const volumes = [{ name: 'v', persistentVolumeClaim: { claimName: 'own' } }];
  expect(
    planFor({ volumeClaims, pods: [pod('a', '2', { volumes }), pod('b', '2', { volumes })] }),
  ).toMatchObject({
    rent: [{ pods: ['default/a'] }],
    unplaced: [{ reason: expect.stringContaining('ReadWriteOncePod') }],
  });
});

it('keeps no room for a DaemonSet that fits no shape, or whose port another has', () => {
  const onPort = (name: string) => ({
    metadata: { name },
    spec: {
      containers: [
        { name, ports: [{ containerPort: 1, hostPort: 1 }], resources: { requests: { cpu: '1' } } },
      ],
    },
  });
  expect(
    planFor({ daemons: [pod('huge', '50'), onPort('a'), onPort('b')], pods: [pod('p', '1')] }).rent,
  ).toMatchObject([{ shape: 'small' }]);
});

it('separates the targets of a pod affinity when one node cannot hold all the pods that need them', () => {
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'a' } } };
  const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const seekers = Array.from({ length: 14 }, (_, i) => pod(`b${i}`, '1', { affinity }));
  const required = ['a0', 'a1'].map((name) => pod(name, '1', {}, { labels: { app: 'a' } }));
  expect(planFor({ pods: [...required, ...seekers] })).toMatchObject({
    rent: [{ shape: 'large' }, { shape: 'large' }],
    unplaced: [],
  });
});

it('is not stopped by a quantity that it cannot read in a quota or a Node', () => {
  const workloads: any = [
    { kind: 'ReplicaSet', metadata: { name: 'web', uid: 'web' }, spec: { replicas: 2 } },
  ];
  const state = {
    workloads,
    quotas: [{ spec: { hard: { cpu: 'x' } } }],
    nodes: [node({ node: { status: { allocatable: { cpu: 'x' } } } })],
  };
  expect(planFor({ ...state, pods: [pod('p', '2', {}, web)] }).rent).toHaveLength(1);
});

describe('spare capacity', () => {
  const spare = { cpu: 1_000, memory: 0 };

  it('gives up its node, and rents no other, while a limit leaves a pod waiting', () => {
    expect(
      planFor({ spare, holdMs: 0, maxNodes: 1, nodes: [node()], pods: [pod('p', '4')] }).release,
    ).toMatchObject([{ node: 'n' }]);
    expect(planFor({ spare, maxPricePerHour: 30, pods: [pod('p', '4')] }).rent).toEqual([]);
  });

  it('moves to a cheaper node', () => {
    const nodes = [node({ shape: large }), node({ name: 'next', shape: small, replaces: ['n'] })];
    expect(planFor({ spare, holdMs: 0, nodes }).release).toMatchObject([{ node: 'n' }]);
  });
});
