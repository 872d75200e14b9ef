import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Bus, LABELS, refOf } from '@ebbtide/sdk';
import { deployment, pod, TestCluster } from '../support/cluster';
import { eventually, kill, ROOT, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
let cluster: TestCluster;

const processes = async (): Promise<{ name: string; pid: number }[]> => stack.ebbJson('local', 'ps');

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'restarts', '--hold', '0');
  await cluster.apply(deployment('app', 1));
  await cluster.untilServing();
});
afterAll(() => cluster.delete());

describe('services that do not run a cluster', () => {
  const names = ['scaler', 'node-market', 'cloud-controller'];

  /** On another loopback address, beside the stack's own. */
  function startBeside(name: string, host: string, key: string) {
    const own = stack.environmentOf(name);
    const address = own['EBBTIDE_LISTEN']!.replace('127.0.0.1', host);
    const ops = own['EBBTIDE_OPS_LISTEN']!.replace('127.0.0.1', host);
    const env = { ...own, EBBTIDE_LISTEN: address, EBBTIDE_OPS_LISTEN: ops, EBBTIDE_JOIN: key };
    const service = start(process.execPath, [join(ROOT, 'dist', name, 'main.js')], { env });
    return { ...service, address, log: () => service.output.stdout + service.output.stderr };
  }

  it('only observe it, mend nothing, and take no command from those that do', async () => {
    const ref = refOf(await stack.api.getCluster(cluster.name));
    const seen = async () => ({
      region: (await cluster.get('node', 'restarts-node1')).metadata.labels[LABELS.region],
      events:
        (await cluster.get('events', '--field-selector=source=scaler,involvedObject.name=more')).items
          .length > 0,
      limited:
        (await stack.api.getCluster(cluster.name)).status.conditions?.some(
          ({ type }) => type === 'ScalingLimited',
        ) ?? false,
      shapeInInfra: (await cluster.hosted('infras'))[0].spec.entries[0].node.shape,
    });
    const bus = await stack.connectBus();
    const others: ReturnType<typeof startBeside>[] = [];
    try {
      await stack.whileStopped(names, async () => {
        await stack.ebb('cluster', 'set', cluster.name, '--max-nodes', '1');
        await cluster.apply(pod('more', { cpu: '3' }));
        await cluster.kubectl('label', 'node', 'restarts-node1', `${LABELS.region}-`);
        const damage = '[{"op":"replace","path":"/spec/entries/0/node/shape","value":"wrong"}]';
        await stack.hosting(
          'patch',
          'infra',
          '-n',
          'ebbtide-system',
          cluster.id,
          '--type=json',
          '-p',
          damage,
        );
        const before = await seen();
        expect(before).toEqual({ region: undefined, events: false, limited: false, shapeInInfra: 'wrong' });

        others.push(...names.map((name) => startBeside(name, '127.0.0.2', '')));
        others.push(startBeside('node-market', '127.0.0.3', `${stack.account}/another`));
        for (const { address } of others)
          await eventually(async () => (await fetch(`http://${address}/healthz`)).text());
        await eventually(() => expect(others[0]!.log()).toContain('A plan was made, and is not carried out'));
        for (const observer of others.slice(1, 3))
          await eventually(() => expect(observer.log()).toMatch(/restarts.*A cluster is only observed/));
        // It answers its health check before it takes commands.
        await eventually(() => expect(others[3]!.log()).toContain('Leading'));
        await expect(bus.send('ebb.v1.node-market.zones', { cluster: ref })).rejects.toThrow(
          'manages another cluster',
        );
        expect(await seen()).toEqual(before);
      });
      await eventually(async () =>
        expect(await seen()).toEqual({
          region: 'market',
          events: true,
          limited: true,
          shapeInInfra: 'small',
        }),
      );
      // Had the others been given a share of these, one would be refused or lost.
      await Promise.all(
        Array.from({ length: 20 }, () => bus.send('ebb.v1.node-market.zones', { cluster: ref })),
      );
    } finally {
      await Promise.all([bus.close(), ...others.map(({ stop }) => stop())]);
    }
    await cluster.kubectl('delete', 'pod/more');
    await stack.ebb('cluster', 'set', cluster.name, '--max-nodes', '10');
  });
});

describe('after a kill', () => {
  it('every process of the stack comes back, and the control plane and the guest stay', async () => {
    const before = await processes();
    const [guests, apiServer] = [await cluster.guests(), cluster.apiServerPid()];
    expect(before.map(({ name }) => name).sort()).toEqual([
      'bidder-1',
      'bidder-2',
      'cloud-controller',
      'control-plane',
      'etcd',
      'gateway',
      'kube-apiserver',
      'nats',
      'node-market',
      'pds',
      'plc',
      'scaler',
      'secrets',
      'vault',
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

  it('a command that is sent while NATS is away goes out at its return', async () => {
    const bus = await Bus.connect({
      url: `nats://${stack.network.address('nats')}`,
      token: stack.record.secrets.nats,
      awaitServiceMs: 10_000,
    });
    const ref = refOf(await stack.api.getCluster(cluster.name));
    const supervisor = stack.folder.supervisor('user').pid()!;
    process.kill(supervisor, 'SIGSTOP');
    try {
      await kill(stack.folder.daemon('nats').pid()!);
      await eventually(() => expect(bus.problem).toBeDefined());
      const answer = bus.send('ebb.v1.node-market.zones', { cluster: ref });
      process.kill(supervisor, 'SIGCONT');
      expect(await answer).toHaveProperty('zones');
    } finally {
      process.kill(supervisor, 'SIGCONT');
      await bus.close();
    }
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
