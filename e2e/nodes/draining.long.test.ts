import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { expiryOf } from '@ebbtide/sdk';
import { ask, untilAddress } from '../network/two-tiers';
import { budget, deployment, IMAGE, pod, TestCluster } from '../support/cluster';
import { service } from '../support/node-pods';
import { conditionOf, PodHistory } from '../support/pod-history';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const LONG_MS = 300_000;

/** On a cluster of its own. A failure comes with the cluster's Events and claims. */
function scenario(
  title: string,
  [name, ...flags]: [string, ...string[]],
  run: (cluster: TestCluster, history: PodHistory) => Promise<void>,
) {
  const test = async () => {
    const cluster = await TestCluster.create(stack, name, ...flags);
    const history = await PodHistory.of(cluster);
    try {
      await run(cluster, history);
    } catch (error) {
      const seen = [stack.ebb('nodes', name), cluster.kubectl('events', '-A')];
      console.error(title, error, ...(await Promise.all(seen.map((each) => each.catch(String)))));
      throw error;
    } finally {
      history.stop();
      await cluster.delete();
    }
  };
  it.concurrent(title, test, 2 * LONG_MS);
}

function job(name: string, spec = {}) {
  const { metadata, spec: podSpec } = pod(name, { spec: { restartPolicy: 'Never' } });
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name },
    spec: {
      backoffLimit: 0,
      podFailurePolicy: {
        rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }],
      },
      template: { metadata: { labels: metadata.labels }, spec: { ...podSpec, containers: [idling] } },
      ...spec,
    },
  };
}
const idling = { name: 'app', image: IMAGE, command: ['sh', '-c', "trap 'exit 1' TERM; sleep 3600 & wait"] };

const untilRunning = (cluster: TestCluster, app: string, nodes: string[], timeoutMs?: number) =>
  eventually(async () => {
    const { items } = await cluster.get('pods', '-l', `app=${app}`);
    const ready = items.filter((each: any) => conditionOf(each, 'Ready') && !each.metadata.deletionTimestamp);
    expect(ready.map(({ spec }: any) => spec.nodeName)).toEqual(nodes);
  }, timeoutMs);
const untilFirstEnded = (cluster: TestCluster) =>
  eventually(async () => {
    const [first] = await cluster.claims();
    expect(first!.status.teardown).toBe('Done');
    return first!;
  }, LONG_MS);
const eventsOf = async (cluster: TestCluster, reason: string): Promise<any[]> =>
  (await cluster.get('events', '--field-selector', `reason=${reason}`)).items;

scenario(
  "moves a pinned pod's neighbours before the deadline, within their strategies, and fails no request",
  ['pinned', '--max-nodes', '1', '--node-lifetime', '4m'],
  async (cluster, history) => {
    const container = {
      command: ['sh', '-c', 'echo -n up > /tmp/index.html; exec httpd -f -p 8080 -h /tmp'],
      readinessProbe: {
        httpGet: { path: '/', port: 8080 },
        initialDelaySeconds: 5,
        periodSeconds: 2,
        timeoutSeconds: 9,
      },
    };
    const solo = deployment('solo', 1);
    const strategy = { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };
    await cluster.apply(
      pod('bare'),
      deployment('web', 2, { container, spec: { terminationGracePeriodSeconds: 2 } }),
      budget('web', 'web'),
      service('web', 'web', [{ port: 80, targetPort: 8080 }], { type: 'LoadBalancer' }),
      { ...solo, spec: { ...solo.spec, strategy } },
    );
    await untilRunning(cluster, 'web', ['pinned-node1', 'pinned-node1']);
    const address = await untilAddress(cluster, 'web');
    await eventually(async () => expect(await ask(address)).toBe('up'));

    const answers = new Set<string>();
    let isOver = false;
    const ended = untilFirstEnded(cluster).finally(() => (isOver = true));
    while (!isOver) {
      answers.add(await ask(address).catch(String));
      await sleep(100);
    }
    expect(answers).toEqual(new Set(['up']));
    expect((await ended).status.drain?.mode).toBe('Deadline');
    expect([history.mostCopies('web'), history.mostCopies('solo')]).toEqual([3, 1]);
    const reasons = ['web', 'solo', 'bare'].map(
      (app) => conditionOf(history.firstDeletion(app).pod, 'DisruptionTarget')?.reason,
    );
    expect(reasons).toEqual(['EvictionByEvictionAPI', 'EvictionByEvictionAPI', 'NodeExpired']);
    const [chosen] = await eventsOf(cluster, 'BidChosen');
    expect(chosen.message).toMatch(/^Chose the bid of did:\S+\.$/);
  },
);

scenario(
  'keeps new Jobs off a node that ends too soon, and has a Job that its expiry ends run again',
  ['jobs', '--node-lifetime', '4m'],
  async (cluster, history) => {
    const onAnother: any = expect.not.stringMatching('jobs-node1');
    await cluster.apply(job('keeper'), job('endless', { activeDeadlineSeconds: 3_600 }));
    await untilRunning(cluster, 'keeper', ['jobs-node1']);
    await eventually(async () =>
      expect(await eventsOf(cluster, 'OutlivesNodes')).toMatchObject([
        { involvedObject: { kind: 'Job', name: 'endless' }, message: expect.stringContaining('200s') },
      ]),
    );

    // A new node has 200 seconds, and this one fewer by now.
    const { deadline } = expiryOf((await cluster.claims())[0]!)!;
    await eventually(() => expect(deadline - Date.now()).toBeLessThan(190_000));
    await cluster.apply(job('long', { activeDeadlineSeconds: 195 }));
    await untilRunning(cluster, 'long', ['jobs-node2']);
    expect(JSON.stringify(history.named('long-')[0]!.spec!.affinity)).toContain('jobs-node1');

    await eventually(
      async () => expect((await cluster.get('node', 'jobs-node1')).spec.unschedulable).toBe(true),
      LONG_MS,
    );
    await cluster.apply(job('late'));
    await untilRunning(cluster, 'late', [onAnother]);
    await untilFirstEnded(cluster);
    await untilRunning(cluster, 'keeper', [onAnother]);
    expect((await cluster.get('job', 'keeper')).status.failed).toBeUndefined();
  },
);

scenario(
  'stops DaemonSet pods last and with their grace period, and marks and signals the pods of a cluster that is switched off',
  ['daemons', '--hold', '0'],
  async (cluster, history) => {
    const script = "trap 'sleep 3; echo flushed > /dev/termination-log; exit 0' TERM";
    const { metadata, spec } = deployment('shipper', 1, { script });
    await cluster.apply(
      { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata, spec: { ...spec, replicas: undefined } },
      pod('work'),
    );
    await untilRunning(cluster, 'shipper', ['daemons-node1']);
    await cluster.kubectl('delete', 'pod/work');
    await untilFirstEnded(cluster);
    const { moment, pod: stopping } = history.firstDeletion('shipper');
    expect(moment).toBeGreaterThan(history.firstDeletion('work').moment);
    expect(conditionOf(stopping, 'DisruptionTarget')?.reason).toBe('NodeReleased');
    const states = history.named('shipper-');
    expect(new Set(states.map((each) => each.metadata!.uid)).size).toBe(1);
    expect(states.at(-1)!.status!.containerStatuses).toMatchObject([
      { state: { terminated: { exitCode: 0, message: 'flushed\n' } } },
    ]);

    await cluster.apply(job('batch'));
    await untilRunning(cluster, 'batch', ['daemons-node2']);
    await stack.ebb('cluster', 'down', cluster.name);
    await eventually(async () => expect((await cluster.lastClaim()).status.teardown).toBe('Done'));
    const batch = history.named('batch-').findLast(({ spec }) => spec!.nodeName === 'daemons-node2');
    expect(batch!.status!.containerStatuses).toMatchObject([{ state: { terminated: { exitCode: 1 } } }]);
    await stack.ebb('cluster', 'up', cluster.name);
    await untilRunning(cluster, 'batch', ['daemons-node3'], LONG_MS);
    expect((await cluster.get('job', 'batch')).status.failed).toBeUndefined();
  },
);

scenario(
  "replaces a node on which no sandbox starts, and none for a pod's own fault",
  ['faulty', '--max-nodes', '1'],
  async (cluster, history) => {
    const privileged = { spec: { hostPID: true }, container: { securityContext: { privileged: true } } };
    const unmountable = {
      spec: { volumes: [{ name: 'settings', configMap: { name: 'missing' } }] },
      container: { volumeMounts: [{ name: 'settings', mountPath: '/settings' }] },
    };
    await cluster.apply(
      pod('root', privileged),
      pod('own', unmountable),
      deployment('app', 1),
      budget('app', 'app'),
    );
    await cluster.untilReady('root');
    await eventually(async () => {
      expect(history.named('ebbtide-probe-')).not.toEqual([]);
      expect((await cluster.get('pods', '-n', 'kube-system')).items).toEqual([]);
    }, LONG_MS);
    expect((await cluster.claims()).map(({ status }) => status.fault)).toEqual([undefined]);

    // Every new sandbox is refused an address, and those that run keep theirs.
    await cluster.onGuestOf('root', `sed -i 's/"ipam":{"type":"/&missing-/' /run/ebbtide/cni/*.conflist`);
    await cluster.apply(pod('victim'));
    await cluster.kubectl('delete', 'pod/root', 'pod/own', '--wait=false');
    await untilRunning(cluster, 'victim', ['faulty-node2'], LONG_MS);
    await untilRunning(cluster, 'app', ['faulty-node2']);
    const old = await untilFirstEnded(cluster);
    expect(old.status).toMatchObject({
      phase: 'Released',
      fault: { reason: expect.stringContaining('no sandbox') },
    });
    const serving = history
      .of('app')
      .map((pods) => pods.some((each) => conditionOf(each, 'Ready') && !each.metadata!.deletionTimestamp));
    expect(serving.slice(serving.indexOf(true))).not.toContain(false);
    expect(await eventsOf(cluster, 'CannotStartPods')).toHaveLength(1);
  },
);
