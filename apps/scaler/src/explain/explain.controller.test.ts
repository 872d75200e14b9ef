import { expect, it } from '@jest/globals';
import type { AboutCluster } from '@ebbtide/sdk';
import { ExplainController } from './explain.controller';

function explain(status: object, last?: object, claims: object[] = []) {
  const parts = [
    { scaleMaxNodes: 10 },
    { cluster: () => ({ metadata: {}, spec: { running: true }, status }), nodeClaimsOf: () => claims },
    { lastPlan: () => last },
    { get: () => undefined },
    { useIn: () => ({ obstacles: [] }) },
  ];
  const controller = new ExplainController(...(parts as ConstructorParameters<typeof ExplainController>));
  return controller.explain({ cluster: { id: 'a', name: 'a' } } as AboutCluster);
}

it('keeps the explanation of 1,000 nodes and 30,000 of each problem within a NATS message', async () => {
  const message = '\u0001€'.repeat(1_000);
  const many = <T>(length: number, make: (name: string) => T) =>
    Array.from({ length }, (_, index) => make(String(index).padStart(63, 'n')));
  const pods = many(30_000, (pod) => ({ pod, reason: message }));
  const nodes = many(1_000, (node) => ({
    node,
    shape: node,
    reason: message,
    next: 'n'.repeat(80),
    hint: 'h'.repeat(160),
  }));
  const { explanation } = await explain(
    { phase: 'Ready' },
    {
      plan: { explain: () => ({ pods, nodes, limits: {} }) },
      state: { pods: many(30_000, (name) => ({ metadata: { name }, status: { phase: 'Failed', message } })) },
      stuckObjects: many(30_000, (object) => ({ object, reason: message })),
      temporary: { served: [] },
    },
  );

  expect(Buffer.byteLength(JSON.stringify(explanation))).toBeLessThan(2 ** 20);
  expect(explanation.nodes).toHaveLength(1_000);
  expect([
    explanation.pods.length + explanation.morePods!,
    explanation.notRunning!.length + explanation.moreNotRunning!,
    explanation.blocked!.length + explanation.moreBlocked!,
  ]).toEqual([30_000, 30_000, 30_000]);
});

it('keeps the explanation of 1,000 nodes of a waking cluster within a NATS message', async () => {
  const spec = { shape: { name: 's', pricePerHour: 1 }, reason: '€'.repeat(1_024) };
  const claims = Array(1_000).fill({ metadata: { name: 'n' }, spec, status: { phase: 'Pending' } });
  const { explanation } = await explain({ phase: 'Initializing', hibernation: {} }, undefined, claims);
  expect(Buffer.byteLength(JSON.stringify(explanation))).toBeLessThan(2 ** 20);
  expect(explanation.nodes).toHaveLength(1_000);
  expect(explanation.nodes[0]!.reason).toMatch(/^€{100}/);
});

it('names what a sleeping cluster left undone', async () => {
  const pods = [{ pod: 'default/huge', cause: 'NoNodeHelps', reason: 'No shape has room.', next: '' }];
  const pendingWork = { pods, offer: 'digest' };
  expect(await explain({ phase: 'Unavailable', reason: 'asleep', pendingWork })).toEqual({
    explanation: { pods, nodes: [], limits: { nodes: 0, pricePerHour: 0, maxNodes: 10 } },
  });
});

it.each([
  ['hibernating', {}],
  ['waking', { wokenAt: '2030-01-01T00:00:00Z' }],
])('needs no plan to explain a cluster that is %s', async (state, hibernation) => {
  const { explanation } = await explain({ phase: 'Initializing', hibernation });
  expect(explanation).toMatchObject({ pods: [], hibernation: { state }, limits: { nodes: 0 } });
});
