import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { deployment, IMAGE, pod, TestCluster } from '../support/cluster';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';
import { pvc, inPod, mounting, untilEvent, untilOutput } from '../support/volumes';

const stack = await Stack.open();
let cluster: TestCluster;

const running = async (selector: string, count: number) =>
  eventually(async () => {
    const { items } = await cluster.get('pods', '-l', selector);
    expect(items.map(({ status }: any) => status.phase)).toEqual(Array(count).fill('Running'));
    return items;
  }, 180_000);
const nodesOf = (pods: any[]) => [...new Set(pods.map(({ spec }) => spec.nodeName))];
const defaults = async () =>
  (await cluster.get('storageclasses')).items
    .filter(
      ({ metadata }: any) => metadata.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true',
    )
    .map(({ metadata }: any) => metadata.name);

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'placed', '--hold', '10m');
  const labelSelector = { matchLabels: { app: 'apart' } };
  const podAntiAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: [
      { topologyKey: 'kubernetes.io/hostname', labelSelector },
    ],
  };
  await cluster.apply(deployment('apart', 2, { spec: { affinity: { podAntiAffinity } } }));
  expect(nodesOf(await running('app=apart', 2))).toHaveLength(2);
});
afterAll(() => cluster.delete());

it('puts pods that share a PVC on one node, although the scheduler takes them all at once', async () => {
  const shared = mounting(['shared'], { cpu: '10m' });
  const containers = [
    {
      name: 'job',
      image: IMAGE,
      command: [
        'sh',
        '-c',
        'touch /shared/$HOSTNAME; until [ $(ls /shared | wc -l) = 4 ]; do sleep 0.2; done',
      ],
      ...shared.container,
    },
  ];
  const job = {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'together' },
    spec: {
      parallelism: 4,
      completions: 4,
      backoffLimit: 0,
      template: { spec: { ...shared.spec, containers, restartPolicy: 'Never' } },
    },
  };
  await cluster.apply(deployment('many', 4, shared), pod('bare-1', shared), pod('bare-2', shared), job);
  // They all become schedulable in the same instant.
  await eventually(async () => expect((await cluster.get('pods')).items).toHaveLength(12));
  await cluster.apply(pvc('shared', '64Mi', { accessModes: ['ReadWriteMany'] }));
  await cluster.kubectl('wait', '--for=condition=Complete', 'job/together', '--timeout=120s');
  const pods = await running('app in (many, bare-1, bare-2)', 6);
  expect(nodesOf(pods)).toHaveLength(1);
  expect(await inPod(cluster, 'bare-2', 'ls /shared | wc -l')).toBe('4\n');
  expect(await cluster.claims()).toHaveLength(2);
  await cluster.kubectl('delete', 'deployment/many', 'pod/bare-1', 'pod/bare-2', 'job/together');
});

it('gives no pod with a volume to a node that cannot mount one, and moves it at a drain with one writer at a time', async () => {
  await cluster.kubectl('label', 'node/placed-node1', 'ebbtide.dev/durable-volumes=false', '--overwrite');
  // Its last line is written after the signal, and never synced.
  const script = `trap 'sleep 2; echo stop >> /data/history; exit 0' TERM; echo start >> /data/history`;
  await cluster.apply(pvc('data'), deployment('app', 1, mounting(['data'], { script })));
  expect(nodesOf(await running('app=app', 1))).toEqual(['placed-node2']);

  await cluster.kubectl('label', 'node/placed-node1', 'ebbtide.dev/durable-volumes=true', '--overwrite');
  await cluster.kubectl('delete', 'deployment/apart');
  const bus = await stack.connectBus();
  const claimUid = (await cluster.claims())[1]!.metadata.uid;
  await bus
    .send('ebb.v1.node-market.release', { claimUid, reason: 'A test.', evict: true })
    .finally(() => bus.close());
  await untilOutput(cluster, 'app', 'cat /data/history', 'start\nstop\nstart\n');
  expect(nodesOf(await running('app=app', 1))).toEqual(['placed-node1']);
});

it('keeps what a Job wrote without syncing, although its node is released at once', async () => {
  await cluster.kubectl('delete', 'deployment/app');
  await stack.ebb('cluster', 'set', cluster.name, '--hold', '0');
  const once = (name: string, script: string) =>
    pod(
      name,
      mounting(['data'], { spec: { restartPolicy: 'Never' }, container: { command: ['sh', '-c', script] } }),
    );
  await cluster.apply(
    once('writes', 'head -c 30000000 /dev/urandom | tee /data/result | md5sum > /data/sum'),
  );
  await cluster.kubectl('wait', '--for=jsonpath={.status.phase}=Succeeded', 'pod/writes', '--timeout=120s');
  await cluster.untilNoNodes();
  await cluster.apply(once('reads', '[ -s /data/sum ] && md5sum < /data/result | cmp - /data/sum'));
  await cluster.kubectl('wait', '--for=jsonpath={.status.phase}=Succeeded', 'pod/reads', '--timeout=120s');
  await cluster.untilNoNodes();
});

it("limits PVCs, growth and restores to the account's quota, and rents no node for what it refuses", async () => {
  const quota = (value: string) => stack.ebb('account', 'quota', stack.account, '--volumes', value);
  const rented = await cluster.rentedFor(async () => {
    await quota('150Mi');
    try {
      await cluster.apply(pvc('over'), pod('waits', mounting(['over'])), pvc('data', '1Gi'));
      await untilEvent(cluster, 'pvc/over', /ProvisioningFailed.*quota for volumes is 150Mi.*leave 22Mi/);
      await untilEvent(cluster, 'pvc/data', /VolumeResizeFailed.*quota for volumes is 150Mi/);
      await eventually(async () =>
        expect(await stack.ebb('explain', cluster.name)).toContain('quota for volumes is 150Mi'),
      );
      const files = [`${stack.dir}/placed.backup`, '--key-file', `${stack.dir}/placed.key`];
      await stack.ebb('cluster', 'backup', cluster.name, '-o', ...files);
      await expect(stack.ebb('cluster', 'restore', 'placed-copy', '-f', ...files)).rejects.toThrow(
        "The backup's volumes do not fit",
      );
      await cluster.kubectl('delete', 'pod/waits');
    } finally {
      await quota('none');
    }
    await cluster.kubectl('wait', '--for=jsonpath={.status.phase}=Bound', 'pvc/over');
  });
  expect(rented).toEqual([]);
  await untilEvent(cluster, 'pvc/data', /FileSystemResizeRequired/);
});

it('makes `durable` the default in place of the scratch class, but never beside one that the tenant chose', async () => {
  const mark = (name: string, value: boolean) =>
    cluster.kubectl(
      'annotate',
      `storageclass/${name}`,
      `storageclass.kubernetes.io/is-default-class=${value}`,
      '--overwrite',
    );
  const bootstrapWithout = async (maxNodes: string) => {
    await cluster.kubectl('delete', 'storageclass/durable');
    await stack.ebb('cluster', 'set', cluster.name, '--max-nodes', maxNodes);
    await eventually(() => cluster.get('storageclass/durable'));
  };
  await mark('data-ends-with-node', true);
  await bootstrapWithout('3');
  expect(await defaults()).toEqual(['durable']);

  await cluster.apply({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'own' },
    provisioner: 'example.com/own',
  });
  await mark('own', true);
  await bootstrapWithout('4');
  expect(await defaults()).toEqual(['own']);
});
