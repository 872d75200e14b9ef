import { expect, it } from '@jest/globals';
import { secretEntries } from '@ebbtide/sdk';
import { NAMESPACE } from '@ebbtide/testbed';
import { pod, TestCluster } from '../support/cluster';
import { CHART, Hosted } from '../support/hosted';
import { store } from '../support/secrets';
import { eventually } from '../support/shell';
import { Writer } from './writer';

// The installation is the latest release, and `ebb` is that release's too. Each test continues from the one before.
const hosted = await Hosted.open();
const { registry, tag, kind } = hosted.installed;
const ON_ONE_PORT = { ports: [{ containerPort: 80, hostPort: 8080 }] };

let cluster: TestCluster<Hosted>;
let before: Awaited<ReturnType<typeof identities>>;

/** What would differ if the cluster, its node, its pod or the public address had been replaced. */
async function identities() {
  const [nodes, app, service] = await Promise.all([
    cluster.get('nodes'),
    cluster.get('pod', 'app'),
    hosted.hostingJson('service', '-n', NAMESPACE, 'ebbtide'),
  ]);
  return {
    nodes: nodes.items.map(({ metadata }: any) => metadata.uid),
    container: app.status.containerStatuses[0].containerID,
    guests: await hosted.guests(),
    service: { uid: service.metadata.uid, ports: service.spec.ports },
  };
}

it('runs a cluster with a node and a stored secret on the release', async () => {
  cluster = await TestCluster.create(hosted, 'kept');
  await cluster.apply(pod('app', { script: 'echo hello', container: ON_ONE_PORT }));
  await store(cluster, 'db', { password: 'from the release' });
  await cluster.untilReady('app');
  before = await identities();
  expect([before.nodes.length, before.guests.length]).toEqual([1, 1]);
  expect((await hosted.pods('gateway'))[0].spec.containers[0].image).toBe(`${registry}/gateway:released`);
});

it('upgrades, and loses no acknowledged write', async () => {
  const writer = new Writer(cluster.access);
  try {
    await hosted.helm(
      'upgrade',
      'ebbtide',
      CHART,
      '--reset-then-reuse-values',
      `--set-string=image.tag=${tag},vault.image=${registry}/vault:${tag}`,
      `--set=externalSecrets.allowUnconfined=${kind === 'namespaces'}`,
      '--wait',
      '--timeout=10m',
    );
    // The control plane restarts once, and has its etcd proxy from then on.
    await eventually(async () => {
      const programs = (await hosted.programsOf(cluster.id)).map(({ program }) => program);
      expect(programs).toContain('etcd-proxy');
      expect(programs).toHaveLength(4);
    });
    const written = writer.acknowledged.length;
    await eventually(() => expect(writer.acknowledged.length).toBeGreaterThan(written));
  } finally {
    expect(await writer.missing()).toEqual([]);
  }
  expect((await hosted.pods('gateway'))[0].spec.containers[0].image).toBe(`${registry}/gateway:${tag}`);
});

it('keeps the cluster, its node and its pod, for the same kubeconfig', async () => {
  await eventually(async () => expect(await cluster.kubectl('logs', 'app')).toBe('hello\n'));
  await cluster.untilReady('app');
  expect(await identities()).toEqual(before);
  expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Running' } }]);
});

it('keeps the stored secret', async () => {
  const { entries } = await eventually(() => hosted.api.getSecret(cluster.name, { path: 'db' }));
  expect(entries).toEqual(secretEntries([['password', 'from the release']]));
});

it("passes the chart's test", async () => {
  expect(await hosted.helm('test', 'ebbtide', '--logs')).toContain('STUN answers');
});

it('rents a new node, whose pod reaches the one on the old node', async () => {
  await cluster.kubectl('exec', 'app', '--', 'sh', '-c', 'echo old >/tmp/index.html && httpd -h /tmp');
  await cluster.apply(pod('second', { container: ON_ONE_PORT }));
  await cluster.untilReady('second');
  const { status } = await cluster.get('pod', 'app');
  const call = ['timeout', '5', 'wget', '-qO-', `http://${status.podIP}/`];
  await eventually(async () => expect(await cluster.kubectl('exec', 'second', '--', ...call)).toBe('old\n'));
  expect((await cluster.get('nodes')).items).toHaveLength(2);
});
