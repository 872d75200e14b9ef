import { expect, it } from '@jest/globals';
import type { AboutCluster } from '@ebbtide/sdk';
import { jsonBytesOf } from '@ebbtide/service';
import { LoadController } from './load.controller';

function loadWith(phase: string) {
  const names = Array.from({ length: 100 }, (_, index) => String(index).padStart(63, 'n'));
  const shape = { cpu: '2', memory: '4Gi', pods: 110 };
  const claims = names.map((name, sequence) => ({
    metadata: { name },
    spec: { sequence, shape },
    status: { phase: 'Running' },
  }));
  const metadata = { namespace: 'n'.repeat(63), name: 'p'.repeat(253) };
  const pods = names.flatMap((nodeName) =>
    Array.from({ length: 25 }, () => ({ metadata, spec: { nodeName, containers: [] }, status: { phase } })),
  );
  const parts = [
    { nodeClaimsOf: () => claims },
    { get: () => ({ watch: () => ({ current: true, list: () => pods }) }) },
  ];
  const controller = new LoadController(...(parts as ConstructorParameters<typeof LoadController>));
  return controller.load({ cluster: { id: 'a', name: 'a' } } as AboutCluster);
}

it('leaves out the nodes that would not fit in a NATS message', () => {
  const load = loadWith('\u0001'.repeat(20));
  expect(jsonBytesOf(load)).toBeLessThan(2 ** 20);
  expect(load.nodes.length).toBeGreaterThan(50);
});
