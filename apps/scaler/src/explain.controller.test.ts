import { expect, it } from '@jest/globals';
import type { AboutCluster } from '@ebbtide/sdk';
import { ExplainController } from './explain.controller';

it('keeps the explanation of 1,000 nodes and 30,000 waiting pods within a NATS message', () => {
  const reason = 'r'.repeat(2_000);
  const named = (count: number) =>
    Array.from({ length: count }, (_, index) => ({ name: String(index).padStart(63, 'n'), reason }));
  const plan = { explain: () => ({ pods: named(30_000), nodes: named(1_000), limits: {} }) };
  const parts = [
    {},
    { cluster: () => ({ metadata: {}, spec: { running: true }, status: { phase: 'Ready' } }) },
    { lastPlan: () => ({ plan }) },
  ];
  const controller = new ExplainController(...(parts as ConstructorParameters<typeof ExplainController>));

  const { explanation } = controller.explain({ cluster: { id: 'a', name: 'a' } } as AboutCluster);

  expect(JSON.stringify(explanation).length).toBeLessThan(2 ** 20);
  expect([explanation.nodes.length, explanation.pods.length, explanation.morePods]).toEqual([
    1_000, 500, 29_500,
  ]);
});
