import { expect, it } from '@jest/globals';
import { afterRenting } from '../plan';
import { NO_MEMORY } from '../memory';
import type { ExistingNode } from '../state';
import { large, node, NOW, ownedBy, planFor, pod } from '../testing';
import { able, bound, planLater, planNow, roomy, user, withStorage } from './testing';

const names = (length: number, prefix = 'v') => Array.from({ length }, (_, index) => `${prefix}${index}`);
const each = (length: number, nodeName?: string) =>
  names(length, nodeName).map((name) => user(name, '10m', [name], { nodeName }));
const unable = (more: Partial<ExistingNode> = {}) => node({ shape: roomy, node: { metadata: {} }, ...more });

it.each([
  [16, 1],
  [17, 2],
  [1_600, 100],
])('puts %d pods with a volume each on %d nodes', (count, nodes) => {
  const { rent, unplaced } = planNow({ pods: each(count), maxNodes: 1_000 });
  expect([rent.length, unplaced]).toEqual([nodes, []]);
  expect(rent.every(({ pods }) => pods.length <= 16)).toBe(true);
});

it('fills the nodes that the volumes need with the pods that have none', () => {
  const plain = names(800, 'plain').map((name) => pod(name, '10m'));
  expect(planNow({ pods: [...plain, ...each(160)], maxNodes: 100 }).rent).toHaveLength(10);
});

it('packs pods with a volume each as it packs pods with none, while the limit is not reached', () => {
  const sizes = names(40).map((name, index) => [name, `${100 + ((index * 37) % 19) * 90}m`] as const);
  const rentFor = (users: number) =>
    planNow({ pods: sizes.map(([name, cpu], at) => user(name, cpu, at < users ? [name] : [])) }).rent;
  expect(rentFor(16)).toEqual(rentFor(0));
});

it('rents nothing for a pod with more volumes than a node can attach', () => {
  expect(planNow({ pods: [user('p', '1', names(17))] })).toMatchObject({
    rent: [],
    unplaced: [{ reason: 'It uses 17 durable volumes, and a node can attach at most 16.' }],
  });
});

it('counts the volumes of the pods on a node, and a shared one once', () => {
  const waiting = user('p', '10m', ['own']);
  const full = planNow({ nodes: [able()], pods: [...each(16, 'n'), waiting] });
  expect(full.rent).toHaveLength(1);
  expect(full.explain().pods[0]?.reason).toContain('A node can attach at most 16 durable volumes.');
  const sharers = names(16).map((name) => user(name, '10m', ['shared'], { nodeName: 'n' }));
  expect(planNow({ nodes: [able()], pods: [...sharers, waiting] })).toMatchObject({ rent: [], unplaced: [] });
});

it('counts generic ephemeral volumes', () => {
  const pods = names(17).map((name) => pod(name, '10m', { volumes: [{ name: 'tmp', ephemeral: {} }] }));
  expect(planNow({ pods, ...bound(...names(17).map((name) => `${name}-tmp`)) }).rent).toHaveLength(2);
});

it("counts the volumes of a StatefulSet's expected pods, by their ordinals", () => {
  const set: any = {
    kind: 'StatefulSet',
    metadata: { name: 'web', uid: 'web' },
    spec: { replicas: 17, volumeClaimTemplates: [{ metadata: { name: 'data' } }] },
  };
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data-web-3' } }];
  const { rent } = planNow({
    workloads: [set],
    pods: [pod('web-3', '10m', { volumes }, ownedBy('StatefulSet'))],
    ...bound(...names(17, 'data-web-')),
  });
  expect(rent).toHaveLength(2);
  expect(rent.flatMap(({ pods }) => pods).sort()).toEqual(names(17, 'default/web-').sort());
});

it.each([
  [8, 1],
  [9, 0],
])('of two nodes with %d volumes each, drains %d', (count, drained) => {
  const nodes = [able({ name: 'a' }), able({ name: 'b' })];
  expect(planLater({ nodes, pods: [...each(count, 'a'), ...each(count, 'b')] }).release).toHaveLength(
    drained,
  );
});

it('rents a node beside a Ready one that cannot mount durable volumes, and says why', () => {
  const pods = [user('p', '1', ['data']), pod('plain', '1')];
  const made = planNow({ nodes: [unable()], pods });
  expect(made.rent).toMatchObject([{ pods: ['default/p'] }]);
  expect(made.explain().pods.at(-1)?.reason).toContain("Node n can't mount durable volumes");
  expect(planNow({ nodes: [unable({ state: 'launching' })], pods })).toMatchObject({
    rent: [],
    unplaced: [],
  });
});

it('stops renting after three nodes that could not mount them', () => {
  let memory = NO_MEMORY;
  const nodes: ExistingNode[] = [];
  for (const name of names(6)) {
    const made = planFor(withStorage({ nodes, pods: [user('p', '1', ['data'])] }), NOW, memory);
    memory = afterRenting(made, [name], NOW);
    if (made.rent.length > 0) nodes.push(unable({ name }));
  }
  expect(nodes).toHaveLength(3);
});

it('does not consolidate onto a successor that cannot mount them', () => {
  const releaseBeside = (next: ExistingNode) =>
    planNow({ nodes: [able({ shape: large }), next], pods: each(1, 'n') }).release;
  expect(releaseBeside(able({ name: 'next', replaces: ['n'] }))).toMatchObject([{ node: 'n' }]);
  expect(releaseBeside(unable({ name: 'next', replaces: ['n'] }))).toEqual([]);
});
