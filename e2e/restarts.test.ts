import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { deployment, TestCluster } from './support/cluster';
import { eventually, kill } from './support/shell';
import { Stack } from './support/stack';

const stack = await Stack.open();
let cluster: TestCluster;

const processes = async (): Promise<{ name: string; pid: number }[]> => stack.ebbJson('local', 'ps');

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'restarts', '--hold', '0');
  await cluster.apply(deployment('app', 1));
  await cluster.untilServing();
});
afterAll(() => cluster.delete());

describe('after a kill', () => {
  it('every process of the stack comes back, and the control plane and the guest stay', async () => {
    const before = await processes();
    const [guests, apiServer] = [await cluster.guests(), cluster.apiServerPid()];
    expect(before.map(({ name }) => name).sort()).toEqual([
      'bidder-1',
      'bidder-2',
      'cloud-controller',
      'etcd',
      'gateway',
      'kube-apiserver',
      'nats',
      'node-market',
      'pds',
      'plc',
      'scaler',
    ]);
    await kill(...before.map(({ pid }) => pid));
    await cluster.untilServing();
    await eventually(async () => {
      const after = await processes();
      expect(after.map(({ name }) => name)).toEqual(before.map(({ name }) => name));
      expect(after.filter(({ pid }) => before.some((old) => old.pid === pid))).toEqual([]);
    });
    expect([await cluster.guests(), cluster.apiServerPid()]).toEqual([guests, apiServer]);
  });

  it("a tenant's API server comes back, and its node stays", async () => {
    const [guests, killed] = [await cluster.guests(), cluster.apiServerPid()];
    process.kill(killed, 'SIGKILL');
    await cluster.untilServing();
    expect(cluster.apiServerPid()).not.toBe(killed);
    expect(await cluster.guests()).toEqual(guests);
  });

  it('a guest is reported Lost, and its pod runs again on a new node', async () => {
    const [guest] = await cluster.guests();
    await kill(guest.pid);
    await eventually(async () =>
      expect((await cluster.get('pods')).items).toMatchObject([
        { spec: { nodeName: 'restarts-node2' }, status: { phase: 'Running' } },
      ]),
    );
    expect((await cluster.claims()).map(({ status }) => status.phase)).toEqual(['Lost', 'Running']);
    expect((await cluster.get('nodes')).items).toHaveLength(1);
    // The bidder that lost it is left out for a while.
    expect((await cluster.guests())[0].bidder).not.toBe(guest.bidder);
  });
});
