import { expect, it } from '@jest/globals';
import type { AboutCluster } from '@ebbtide/sdk';
import { jsonBytesOf } from '@ebbtide/service';
import { NO_WARNINGS_READ } from '../findings/warnings';
import { LoadController } from './load.controller';

const claim = (name: string, status: object = { phase: 'Running' }) => ({
  metadata: { name },
  spec: { sequence: 1, shape: { cpu: '2', memory: '4Gi', pods: 110 } },
  status,
});

function load(claims: object[], pods: object[], nodes: object[] = []) {
  const snapshot = {
    pods,
    nodes,
    workloads: [],
    daemonSets: [],
    waiting: new Map(),
    warnings: NO_WARNINGS_READ,
  };
  const parts = [{ nodeClaimsOf: () => claims }, { withWarnings: () => snapshot }];
  const controller = new LoadController(...(parts as ConstructorParameters<typeof LoadController>));
  return controller.load({ cluster: { id: 'a', name: 'a' } } as AboutCluster);
}

const waitingFor = (reason: string, message = '') => [
  { name: 'app', state: { waiting: { reason, message } } },
];

it('leaves out the nodes and workloads that would not fit in a NATS message', async () => {
  const names = Array.from({ length: 100 }, (_, index) => String(index).padStart(63, 'n'));
  const text = '\u0001'.repeat(1_000);
  const pods = names.flatMap((nodeName, node) =>
    Array.from({ length: 25 }, (_, index) => ({
      metadata: { namespace: 'n'.repeat(63), name: `${node}-${index}`.padStart(253, 'p') },
      spec: { nodeName, containers: [{ image: text }] },
      status: { phase: text, containerStatuses: waitingFor(text, text) },
    })),
  );
  const reply = await load(
    names.map((name) => claim(name)),
    pods,
  );
  expect(jsonBytesOf(reply)).toBeLessThan(2 ** 20);
  expect(reply.nodes.length).toBeGreaterThan(25);
  expect(reply.workloads!.items.length + reply.workloads!.more!).toBe(2_500);
});

it("lists a node's failing pod first, however many others it has", async () => {
  const pod = (name: string, status: object) => ({
    metadata: { name },
    spec: { nodeName: 'n', containers: [] },
    status: { phase: 'Running', ...status },
  });
  const healthy = Array.from({ length: 40 }, (_, index) =>
    pod(`p${index}`, { conditions: [{ type: 'Ready', status: 'True' }] }),
  );
  const failing = pod('last', { containerStatuses: waitingFor('CrashLoopBackOff') });
  const [node] = (await load([claim('n')], [...healthy, failing])).nodes;
  expect(node!.pods[0]).toMatchObject({ pod: 'default/last', phase: 'Running', state: 'CrashLoopBackOff' });
  expect(node!.morePods).toBe(16);
});

it.each([
  ['Starting', 'Running', false, 'False', false],
  ['Ready', 'Running', true, 'True', false],
  ['Cordoned', 'Running', true, 'True', true],
  ['NotReady', 'Running', true, 'Unknown', true],
  ['Draining', 'Draining', true, 'True', true],
])('says that a node is %s', async (state, phase, wasReady, status, unschedulable) => {
  const steps = wasReady ? [{ step: 'ready', at: '2030-01-01T00:00:00Z' }] : [];
  const node = {
    metadata: { name: 'n' },
    spec: { unschedulable },
    status: { conditions: [{ type: 'Ready', status }] },
  };
  expect((await load([claim('n', { phase, steps })], [], [node])).nodes[0]!.state).toBe(state);
});
