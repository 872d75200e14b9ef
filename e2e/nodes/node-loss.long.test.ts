import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { deployment, TestCluster } from '../support/cluster';
import { asRoot, eventually } from '../support/shell';
import { markSilent, Stack } from '../support/stack';

const stack = await Stack.open();
let cluster: TestCluster;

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

it('no Node is deleted while the PDS and the hosting API server time out, or after they have crashed', async () => {
  const [guests, [node]] = [await cluster.guests(), (await cluster.get('nodes')).items];
  const said = stack.followLog('node-market');
  // Its guest has just booted, so its records are still looked at often.
  await stack.whileStopped(['pds', 'kube-apiserver'], () =>
    eventually(() => expect(said()).toMatch(/no whole answer came/)),
  );
  for (const name of ['pds', 'kube-apiserver']) process.kill(stack.folder.daemon(name).pid()!, 'SIGKILL');
  await Promise.all([stack.restart('node-market'), stack.restart('cloud-controller')]);
  expect(await eventually(() => cluster.claims())).toMatchObject([{ status: { phase: 'Running' } }]);
  expect((await cluster.get('nodes')).items).toMatchObject([{ metadata: { uid: node.metadata.uid } }]);
  expect(await cluster.guests()).toEqual(guests);
});

it.each(['gateway', 'nats'])(
  'no node is lost when %s was away for longer than the loss grace',
  async (name) => {
    const guests = await cluster.guests();
    const { uid } = (await cluster.claims())[0]!.metadata;
    const said = stack.followLog('node-market');
    await stack.whileStopped([name], async () => {
      // The grace is over when node-market asks for the gateway in vain.
      await eventually(async () => {
        await markSilent(cluster, 'loss-node1');
        expect(said()).toMatch(new RegExp(`${uid}.*gateway service did not answer`));
      });
    });
    await cluster.kubectl('wait', 'node/loss-node1', '--for=condition=Ready', '--timeout=90s');
    expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Running' } }]);
    expect(await cluster.guests()).toEqual(guests);
  },
);

it('a guest that falls silent is released, and its pod runs again on a new node', async () => {
  const [guest] = await cluster.guests();
  await asRoot('env', 'PATH=/usr/sbin:/usr/bin:/sbin:/bin', 'ip', 'link', 'set', `sbx${guest.id}`, 'down');
  await markSilent(cluster, 'loss-node1');
  await runsOn('loss-node2');
  expect(await cluster.claims()).toMatchObject([
    { status: { phase: 'Released', message: expect.stringContaining('not Ready for') } },
    { status: { phase: 'Running' } },
  ]);
  expect(await cluster.guests()).toHaveLength(1);
});
