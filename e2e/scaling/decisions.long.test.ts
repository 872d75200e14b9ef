import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, it } from '@jest/globals';
import { KubeClient, Pods } from '@ebbtide/controller-kit';
import { ANNOTATIONS, LABELS, refOf, zoneOf } from '@ebbtide/sdk';
import { budget, deployment, pod, refusing, type TestCluster } from '../support/cluster';
import { lane } from '../support/lanes';
import { eventually, outsideFile, ROOT } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const bus = await stack.connectBus();
afterAll(() => bus.close());

/** How many pods each has. The published workloads are an extra, where they lie beside the checkout. */
const OWN_WORKLOADS = { 'shop.yaml': 6, monitoring: 3 };
const WORKLOADS = { ...OWN_WORKLOADS, 'online-boutique.yaml': 12, 'guestbook.yaml': 6, 'kube-prometheus': 7 };

/** The shapes that the planner gives for a file or folder of manifests, from scratch. */
async function plannedShapes(path: string): Promise<string[]> {
  return (await stack.ebbJson('plan', '-f', path)).nodes.map(({ shape }: any) => shape);
}

/** Without kubectl, since it is asked often. */
async function podsOf(cluster: TestCluster, labelSelector?: string): Promise<any[]> {
  const api = new KubeClient(cluster.access);
  return (await api.list(Pods, { labelSelector }).finally(() => api.close())).items;
}
const isReady = ({ status }: any) =>
  status.conditions?.some((each: any) => each.type === 'Ready' && each.status === 'True') ?? false;
const untilReadyPods = (cluster: TestCluster, count: number, labelSelector?: string) =>
  eventually(async () => {
    const ready = (await podsOf(cluster, labelSelector)).filter(isReady);
    expect(ready).toHaveLength(count);
    return ready;
  });
const limitOf = async ({ name }: TestCluster) =>
  (await stack.api.getCluster(name)).status.conditions?.find(({ type }) => type === 'ScalingLimited');
const eventsOf = async (cluster: TestCluster, reason: string): Promise<any[]> =>
  (await cluster.get('events', '--field-selector', `reason=${reason}`)).items;
const notDemand = <T extends { metadata: object }>(object: T) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { [ANNOTATIONS.notDemand]: 'true' } },
});

const moving = lane(stack, 'moving', '--hold', '0');
const demand = lane(stack, 'demand', '--hold', '0', '--operator-kind', 'widgets.example.com');
const limits = lane(stack, 'limits', '--hold', '0', '--max-price', '100');

for (const [name, count] of Object.entries(WORKLOADS)) {
  const path =
    name in OWN_WORKLOADS ? join(ROOT, 'e2e/scaling/workloads', name) : outsideFile(`data/workloads/${name}`);
  const title = `rents for ${name} the shapes that are planned for it, and returns to zero`;
  if (!path) {
    it.skip(title, () => undefined);
    continue;
  }
  // Whichever lane has the time.
  (name === 'guestbook.yaml' || name === 'shop.yaml' ? moving : limits)(title, async (cluster) => {
    const namespace = 'monitoring';
    const accounts = [
      'blackbox-exporter',
      'grafana',
      'kube-state-metrics',
      'node-exporter',
      'prometheus-adapter',
      'prometheus-operator',
    ];
    await cluster.apply(
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      ...accounts.map((each) => ({
        apiVersion: 'v1',
        kind: 'ServiceAccount',
        metadata: { namespace, name: each },
      })),
    );
    const shapes = await cluster.rentedFor(async () => {
      await cluster.kubectl('apply', '-f', path);
      await eventually(async () =>
        expect((await podsOf(cluster)).filter(({ spec }) => spec.nodeName)).toHaveLength(count),
      );
      await cluster.kubectl('delete', '-f', path);
      await cluster.untilNoNodes();
    });
    expect(shapes.sort()).toEqual((await plannedShapes(path)).sort());
  });
}

moving(
  'moves a lone replica to a cheaper node, and its successor is Ready before it ends',
  async (cluster) => {
    await cluster.apply(pod('big', { cpu: '6' }));
    const { metadata: large } = await cluster.untilClaim({ phase: 'Running' });
    await cluster.apply(deployment('lone', 1));
    const [old] = await untilReadyPods(cluster, 1, 'app=lone');
    await cluster.kubectl('delete', 'pod/big');

    const api = new KubeClient(cluster.access);
    const selection = { labelSelector: 'app=lone' };
    let successorIsReady = false;
    const { resourceVersion } = await api.list(Pods, selection);
    for await (const { object } of api.watch(
      Pods,
      selection,
      resourceVersion,
      AbortSignal.timeout(120_000),
    )) {
      if (object.metadata!.uid !== old.metadata.uid) successorIsReady ||= isReady(object);
      else if (object.metadata!.deletionTimestamp) break;
    }
    api.close();
    expect(successorIsReady).toBe(true);
    await eventually(async () =>
      expect((await cluster.claims()).slice(-2)).toMatchObject([
        { spec: { shape: { name: 'large' } }, status: { phase: 'Released', drain: { mode: 'Evict' } } },
        { spec: { shape: { name: 'small' }, replaces: [large.name] }, status: { phase: 'Running' } },
      ]),
    );
    expect(await podsOf(cluster)).toMatchObject([
      { spec: { nodeName: (await cluster.lastClaim()).metadata.name } },
    ]);
    expect((await cluster.get('deployment', 'lone')).metadata.generation).toBe(1);
  },
);

moving('uncordons a node whose pod is under two budgets, shows why, and pauses', async (cluster) => {
  await cluster.apply(budget('one', 'lone'), budget('two', 'lone'));
  const { metadata } = await cluster.lastClaim();
  await bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, reason: 'A test.', evict: true });
  const { status } = await cluster.untilClaim({ phase: 'Running', kept: expect.anything() });
  expect(status.kept!.reason).toMatch(/lone-.*more than one PodDisruptionBudget/);
  expect(Date.parse(status.kept!.until)).toBeGreaterThan(Date.now() + 200_000);
  expect((await cluster.get('node', metadata.name)).spec.unschedulable).toBeUndefined();
  expect(await stack.ebb('explain', cluster.name)).toContain('more than one PodDisruptionBudget');
  await cluster.kubectl('delete', 'pdb/two');
});

moving('gives a superseded pod back to its ReplicaSet when the node is kept after all', async (cluster) => {
  const [old] = await podsOf(cluster);
  const { metadata } = await cluster.lastClaim();
  await cluster.apply(budget('one', 'lone', 2), pod('anchor', { cpu: '2' }));
  await cluster.untilReady('anchor');
  await bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, reason: 'A test.', evict: true });
  const oldNow = async () => (await cluster.get('pod', old.metadata.name)).metadata;
  const hash = old.metadata.labels['pod-template-hash'];
  await eventually(async () =>
    expect((await oldNow()).annotations).toEqual({ [ANNOTATIONS.superseded]: hash }),
  );
  expect((await oldNow()).labels).toEqual({ app: 'lone' });
  // The ReplicaSet then has one pod too many, and may end either. The finalizer keeps this one in sight.
  const pin = { finalizers: ['example.com/keep'], annotations: { [ANNOTATIONS.doNotDisrupt]: 'true' } };
  await cluster.kubectl('patch', 'pod', old.metadata.name, '-p', JSON.stringify({ metadata: pin }));
  await eventually(async () => expect((await oldNow()).labels).toEqual(old.metadata.labels));
  expect((await oldNow()).annotations).toEqual(pin.annotations);
});

demand('rents nothing for demand that a quota or a policy refuses', async (cluster) => {
  const hard = { pods: '1' };
  await cluster.apply(
    { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'one' }, spec: { hard } },
    ...refusing(
      'barred',
      { operations: ['CREATE'], resources: ['pods'] },
      { expression: 'false', message: 'Barred.' },
      { matchLabels: { app: 'barred' } },
    ),
  );
  await eventually(async () => {
    expect((await cluster.get('quota', 'one')).status.hard).toEqual(hard);
    await expect(
      cluster.kubectl('run', 'try', '--image=x', '-l', 'app=barred', '--dry-run=server'),
    ).rejects.toThrow('Barred.');
  });
  const shapes = await cluster.rentedFor(async () => {
    await cluster.apply(deployment('barred', 3, { cpu: '6' }), deployment('quoted', 30, { cpu: '1' }));
    await untilReadyPods(cluster, 1);
    await cluster.kubectl('delete', 'deployment/barred', 'deployment/quoted', 'quota/one');
    await cluster.untilNoNodes();
  });
  expect(shapes).toEqual(['small']);
});

demand('suggests marking an idle helper, and then lets its node go despite its budget', async (cluster) => {
  await cluster.apply(deployment('widget-operator', 1), budget('operator', 'widget-operator'));
  await untilReadyPods(cluster, 1);
  await eventually(async () =>
    expect(await stack.ebb('explain', cluster.name)).toMatch(
      /It runs default\/widget-operator[^]*Hint: .*ebbtide.dev\/not-demand/,
    ),
  );
  await cluster.kubectl('annotate', 'deployment/widget-operator', `${ANNOTATIONS.notDemand}=true`);
  await cluster.untilNoNodes();
  await eventually(async () =>
    expect(await stack.api.explain(cluster.name)).toMatchObject({
      pods: [{ cause: 'NoNodeHelps', reason: expect.stringContaining('annotated ebbtide.dev/not-demand') }],
      nodes: [],
    }),
  );
});

demand("gives an operator's helper a node until its custom resource is reconciled", async (cluster) => {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await cluster.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'widgets.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }],
    },
  });
  const shapes = await cluster.rentedFor(async () => {
    await eventually(() =>
      cluster.apply({ apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'new' } }),
    );
    await untilReadyPods(cluster, 1);
    expect((await stack.api.explain(cluster.name)).nodes[0]!.reason).toContain(
      'Widget default/new waits for its operator',
    );
    await cluster.kubectl(
      'patch',
      'widget/new',
      '--subresource=status',
      '--type=merge',
      '-p',
      '{"status":{"observedGeneration":1}}',
    );
    await cluster.untilNoNodes();
  });
  expect(shapes).toEqual(['small']);
  await cluster.kubectl('delete', 'deployment/widget-operator');
});

demand(
  'spreads over both bidders, and keeps a node for a guarded helper only beside another',
  async (cluster) => {
    const zones = ['bidder-1', 'bidder-2'].map((name) => zoneOf(stack.record.accounts[name]!.did)).sort();
    const ref = refOf(await stack.api.getCluster(cluster.name));
    expect((await bus.send('ebb.v1.node-market.zones', { cluster: ref })).zones.sort()).toEqual(zones);
    const spread = {
      maxSkew: 1,
      minDomains: 2,
      topologyKey: LABELS.zone,
      whenUnsatisfiable: 'DoNotSchedule',
      labelSelector: { matchLabels: { app: 'spread' } },
    };
    const before = (await cluster.claims()).length;
    await cluster.apply(deployment('spread', 2, { spec: { topologySpreadConstraints: [spread] } }));
    await untilReadyPods(cluster, 2, 'app=spread');
    const claims = (await cluster.claims()).slice(before);
    expect(claims.map(({ spec }) => spec.zone).sort()).toEqual(zones);
    for (const { spec, status } of claims) expect(zoneOf(status.bidder!)).toBe(spec.zone);

    const [first, second] = claims.map(({ metadata }) => metadata.name);
    await cluster.apply(
      pod('anchor', { spec: { nodeName: first } }),
      notDemand(pod('helper', { spec: { nodeName: second } })),
      budget('first', 'helper'),
      budget('second', 'helper'),
    );
    await cluster.untilReady('anchor', 'helper');
    await cluster.kubectl('delete', 'deployment/spread');
    const kept = await cluster.untilClaim({ phase: 'Running', kept: expect.anything() });
    // With no hold, a loop would have come round many times by now.
    await sleep(2_000);
    expect((await cluster.lastClaim()).metadata.resourceVersion).toBe(kept.metadata.resourceVersion);
    expect((await cluster.get('node', second!)).spec.unschedulable).toBeUndefined();
    await cluster.kubectl('delete', 'pod/anchor');
    await cluster.untilNoNodes();
  },
);

limits('stops at max-price and at max-nodes, and says which pods wait', async (cluster) => {
  const untilLimited = (reason: string, running: number) =>
    eventually(async () => {
      const pods = await podsOf(cluster);
      const waiting = pods
        .filter(({ spec }) => !spec.nodeName)
        .map(({ metadata }) => `default/${metadata.name}`);
      expect([pods.filter(isReady).length, waiting.length]).toEqual([running, 3 - running]);
      expect(await limitOf(cluster)).toMatchObject({
        reason,
        message: expect.stringContaining(waiting.join(', ')),
      });
      return waiting;
    });
  const shapes = await cluster.rentedFor(async () => {
    await cluster.apply(deployment('wide', 3, { cpu: '7' }));
    const [waiting] = await untilLimited('MaxPrice', 1);
    expect(await stack.ebb('explain', cluster.name)).toMatch(
      new RegExp(
        `${waiting}[^]*max-price is 100[^]*limits-node\\d \\(large\\)[^]*Next, in \\d+\\w: [^]*72 of at most 100`,
      ),
    );
    await eventually(async () =>
      expect(await eventsOf(cluster, 'Limited')).toContainEqual(
        expect.objectContaining({
          type: 'Warning',
          involvedObject: expect.objectContaining({ name: waiting!.split('/')[1] }),
          message: expect.stringContaining('max-price is 100'),
        }),
      ),
    );

    const { spec } = await stack.ebbJson(
      'cluster',
      'set',
      cluster.name,
      '--max-price',
      'none',
      '--max-nodes',
      '2',
    );
    expect(spec.scaling).toEqual({ hold: '0', maxNodes: 2 });
    await untilLimited('MaxNodes', 2);
    expect(await cluster.guests()).toHaveLength(2);

    await cluster.kubectl('scale', 'deployment/wide', '--replicas=1');
    await eventually(async () => expect((await cluster.get('nodes')).items).toHaveLength(1));
    expect(await cluster.guests()).toHaveLength(1);
    expect((await cluster.get('deployment', 'wide')).status.readyReplicas).toBe(1);
    expect(await limitOf(cluster)).toBeUndefined();
    await cluster.kubectl('delete', 'deployment/wide');
    await cluster.untilNoNodes();
  });
  expect(shapes).toEqual(['large', 'large']);
});

limits('keeps spare capacity with no pod, until it is unset', async (cluster) => {
  const shapes = await cluster.rentedFor(async () => {
    await stack.ebb(
      'cluster',
      'set',
      cluster.name,
      '--spare-cpu',
      '3',
      '--spare-memory',
      '1Gi',
      '--max-nodes',
      'none',
    );
    await eventually(async () =>
      expect((await stack.ebbJson('explain', cluster.name)).nodes).toMatchObject([
        { shape: 'medium', reason: expect.stringMatching(/^It holds spare capacity/) },
      ]),
    );
    await stack.ebb('cluster', 'set', cluster.name, '--spare-cpu', 'none', '--spare-memory', 'none');
    await cluster.untilNoNodes();
  });
  expect(shapes).toEqual(['medium']);
});

demand(
  'creates NodeClaims for a Deployment that is scaled far up in one command, before its pods exist',
  async (cluster) => {
    const before = (await cluster.claims()).length;
    await cluster.apply(deployment('many', 0, { cpu: '50m' }));
    await cluster.kubectl('scale', 'deployment/many', '--replicas=300');
    const claims = await eventually(async () => {
      const made = (await cluster.claims()).slice(before);
      expect(made.reduce((room, { spec }) => room + spec.shape.pods, 0)).toBeGreaterThanOrEqual(300);
      return made;
    });
    const made = (await podsOf(cluster)).length;
    // Before its pods start: they would take the machine from the other scenarios.
    await stack.api.deleteCluster(cluster.name);
    expect(made).toBeLessThan(300);
    expect(new Set(claims.map(({ spec }) => spec.reason))).toEqual(
      new Set([expect.stringContaining('and 299 more')]),
    );
  },
);
