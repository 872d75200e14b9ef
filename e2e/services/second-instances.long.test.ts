import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pollUntil } from '@ebbtide/concurrency';
import { KubeClient, Namespaces } from '@ebbtide/controller-kit';
import { isListening, listen } from '@ebbtide/sockets';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { processesOf, remainsOf } from '../support/control-plane';
import { eventually, ROOT, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'gateway', '--sleep-after', '2s');
});
afterAll(() => cluster.delete().catch((error) => expect(String(error)).toContain('You have no cluster')));

/** Does the work while a second gateway runs the cluster with this name, on its own ports and state. */
async function withSecondGateway(runs: string, work: (front: KubeClient) => Promise<unknown>) {
  // The stack's block has room for more bidders than it runs.
  const [main, tunnel, egress] = [5, 6, 7].map((index) => stack.network.bidderPort(index));

  const gateway = start(process.execPath, [join(ROOT, 'dist/gateway/main.js')], {
    env: stack.secondGateway(runs, { main, tunnel, egress }),
  });
  const front = new KubeClient({ ...cluster.access, server: `https://127.0.0.1:${main}` });
  try {
    await eventually(async () =>
      expect([await isListening({ host: '127.0.0.1', port: main! }), gateway.output.stderr]).toEqual([
        true,
        '',
      ]),
    );
    await work(front);
  } finally {
    front.close();
    await gateway.stop();
  }
}

/** Starts a second control-plane service, which manages the cluster with its own state. */
const startSecondService = () =>
  start(process.execPath, [join(ROOT, 'dist/control-plane/main.js')], {
    env: {
      ...stack.environmentOf('control-plane'),
      EBBTIDE_OPS_LISTEN: undefined,
      EBBTIDE_JOIN: `${stack.account}/${cluster.name}`,
      EBBTIDE_STATE_DIR: join(stack.dir, 'second-control-plane'),
      EBBTIDE_LISTEN: `127.0.0.1:${stack.network.bidderPort(5)}`,
    },
  });

const killService = () => process.kill(stack.folder.daemon('control-plane').pid()!, 'SIGKILL');
const untilAnswers = () => eventually(() => cluster.kubectl('get', 'namespaces'));

describe('a second gateway', () => {
  it('wakes a cluster that it does not run, and keeps it awake', async () => {
    await withSecondGateway('another', async (front) => {
      await cluster.untilAsleep();
      await front.list(Namespaces);
      const { instance } = await cluster.status();
      for (let request = 0; request < 7; request++) await sleep(1_000).then(() => front.list(Namespaces));
      expect(await cluster.status()).toMatchObject({ phase: 'Ready', instance });
    });
  });
});

describe('a second control-plane service', () => {
  it('leaves an API server that it did not start alone, and says so', async () => {
    await stack.ebb('cluster', 'set', cluster.name, '--sleep-after', 'never');
    await untilAnswers();
    await eventually(() => expect(processesOf(cluster)).toHaveLength(4));
    const before = processesOf(cluster);
    await stack.whileStopped(['control-plane'], async () => {
      const second = startSecondService();
      await eventually(async () =>
        expect((await cluster.hosted('clusters'))[0].status).toMatchObject({
          reason: 'failing',
          message: expect.stringContaining('that this service did not start'),
        }),
      ).finally(() => second.stop());
    });
    await cluster.untilStatus({ phase: 'Ready' });
    expect(processesOf(cluster)).toEqual(before);
  });
});

describe('a control-plane service that is killed', () => {
  it('in the middle of a start carries on, on another port if the old one was taken', async () => {
    const port = Number(new URL((await cluster.status()).instance!.address).port);
    const squatter = createServer((socket) => socket.destroy());
    await stack.whileStopped(['control-plane'], async () => {
      process.kill(cluster.apiServerPid(), 'SIGKILL');
      await eventually(() => listen(squatter, { host: '127.0.0.1', port }));
    });
    try {
      await cluster.untilStatus({
        phase: 'Initializing',
        lastFailure: { message: expect.stringContaining('address already in use') },
      });
      killService();
      await untilAnswers();
      expect(squatter.listening).toBe(true);
      await eventually(() =>
        expect(
          processesOf(cluster)
            .map(({ program }) => program)
            .sort(),
        ).toEqual(['etcd-proxy', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler']),
      );
    } finally {
      squatter.close();
    }
  });

  it('before it recorded a program, and in the middle of a deletion, leaves no process, key or port', async () => {
    const [{ metadata }] = await cluster.hosted('clusters');
    await stack
      .whileStopped(['control-plane'], async () => {
        rmSync(stack.folder.data('gateway/control-planes', cluster.id, 'kube-scheduler.pid'));
        await stack.hosting('delete', 'clusters', '-n', metadata.namespace, metadata.name, '--wait=false');
        killService();
      })
      .catch((error) => expect(error.code).toBe('ESRCH'));
    await pollUntil(() => processesOf(cluster).length < 4, { timeoutMs: 60_000, intervalMs: 1 });
    killService();
    await eventually(async () => expect(await cluster.hosted('clusters')).toEqual([]));
    expect(await remainsOf(cluster)).toEqual([]);
    await eventually(() => stack.api.listClusters());
  });
});
