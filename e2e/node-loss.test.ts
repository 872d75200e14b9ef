import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { KubeClient, loadKubeconfig, Nodes } from '@ebbtide/controller-kit';
import { deployment, TestCluster } from './support/cluster';
import { asRoot, eventually } from './support/shell';
import { Stack } from './support/stack';

const stack = await Stack.open();
let cluster: TestCluster;

/** Says at once what the controller manager would say of a silent node after fifty seconds. */
async function markSilent(name: string) {
  const api = new KubeClient(
    loadKubeconfig(stack.folder.data('gateway/control-planes', cluster.id, 'controller-manager.kubeconfig')),
  );
  const ready = { type: 'Ready', status: 'Unknown', lastTransitionTime: new Date(0).toISOString() };
  await api.patch(Nodes, { name }, { status: { conditions: [ready] } }, 'status');
  api.close();
}

const runsOn = (nodeName: string) =>
  eventually(
    async () =>
      expect((await cluster.get('pods')).items).toMatchObject([
        { spec: { nodeName }, status: { phase: 'Running' } },
      ]),
    180_000,
  );

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'loss', '--hold', '0');
  await cluster.apply(deployment('app', 1));
  await runsOn('loss-node1');
});
afterAll(() => cluster.delete());

it('no node is lost when the gateway was away for longer than the loss grace', async () => {
  const guests = await cluster.guests();
  const { uid } = (await cluster.claims())[0]!.metadata;
  const gateway = stack.folder.daemon('gateway').pid()!;
  process.kill(gateway, 'SIGSTOP');
  try {
    await markSilent('loss-node1');
    // The grace is over when node-market asks for the gateway in vain.
    await eventually(() =>
      expect(readFileSync(stack.folder.log('node-market'), 'utf8')).toMatch(
        new RegExp(`${uid}.*tunnel-listener got no answer`),
      ),
    );
  } finally {
    process.kill(gateway, 'SIGCONT');
  }
  await cluster.kubectl('wait', 'node/loss-node1', '--for=condition=Ready', '--timeout=90s');
  expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Running' } }]);
  expect(await cluster.guests()).toEqual(guests);
});

it('a guest that falls silent is released, and its pod runs again on a new node', async () => {
  const [guest] = await cluster.guests();
  await asRoot('env', 'PATH=/usr/sbin:/usr/bin:/sbin:/bin', 'ip', 'link', 'set', `sbx${guest.id}`, 'down');
  await markSilent('loss-node1');
  await runsOn('loss-node2');
  expect(await cluster.claims()).toMatchObject([
    { status: { phase: 'Released', message: expect.stringContaining('not Ready for') } },
    { status: { phase: 'Running' } },
  ]);
  expect(await cluster.guests()).toHaveLength(1);
});
