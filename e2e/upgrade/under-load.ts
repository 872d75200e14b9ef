import { expect, it } from '@jest/globals';
import { pod, TestCluster } from '../support/cluster';
import type { Installation } from '../support/installation';
import { eventually, sh } from '../support/shell';
import { Writer } from '../support/writer';
import { backupFiles, releasedSdkOf, type Site } from './site';

type Cluster = TestCluster<Installation>;

/** Two such pods need two nodes. */
const ON_ONE_PORT = { ports: [{ containerPort: 80, hostPort: 8080 }] };

/** Gives the cluster a Secret and two versions of a secret in the vault, which all name it. */
async function fill(cluster: Cluster) {
  const { stack, name } = cluster;
  await cluster.kubectl('create', 'secret', 'generic', 'pin', `--from-literal=pin=of ${name}`);
  for (const password of ['first', `of ${name}`])
    await stack.ebb('secret', 'set', name, 'db', `password=${password}`);
}

async function expectDataOf(original: string, cluster: Cluster) {
  expect(atob((await cluster.get('secret', 'pin')).data.pin)).toBe(`of ${original}`);
  expect(await cluster.stack.ebb('secret', 'get', cluster.name, 'db', 'password')).toBe(`of ${original}`);
}

/** What would differ if the cluster's node, its guest or its pod's container had been replaced. */
async function identitiesOf(cluster: Cluster) {
  const [nodes, app] = await Promise.all([cluster.get('nodes'), cluster.get('pod', 'app')]);
  return {
    nodes: nodes.items.map(({ metadata }: any) => metadata.uid),
    container: app.status.containerStatuses[0].containerID,
    guests: await cluster.guests(),
  };
}

/** Fills an installation of the release, and upgrades it while clients write. Each test continues from the one before. */
export function upgradeUnderLoad(site: Site) {
  const { installation } = site;
  const files = backupFiles(installation);
  const stored: Record<string, string> = {};
  let awake: Cluster, asleep: Cluster;
  let before: Awaited<ReturnType<typeof identitiesOf>>;
  let grants: { kept: string; revoked: string };
  let token: string;

  const asGrant = (kubeconfig: string) =>
    sh('sh', ['-c', 'cat >"$0" && kubectl --kubeconfig "$0" get pods -o name', `${installation.dir}/grant`], {
      env: installation.env,
      input: kubeconfig,
    });

  it('runs one cluster with a node and one that sleeps on the release, with secrets and stored backups', async () => {
    [awake, asleep] = await Promise.all([
      TestCluster.create(installation, 'awake'),
      TestCluster.create(installation, 'asleep'),
    ]);
    await awake.apply(pod('app', { script: 'echo hello', container: ON_ONE_PORT }));
    for (const cluster of [asleep, awake]) {
      await fill(cluster);
      await installation.ebb('cluster', 'set', cluster.name, '--backup-every', '1m');
    }
    await files.save('awake', 'exported');
    await installation.ebb('cluster', 'set', 'asleep', '--sleep-after', '5s');

    const grant = (name: string) => installation.ebb('kubeconfig', 'awake', '--name', name, '--role', 'view');
    grants = { kept: await grant('kept'), revoked: await grant('revoked') };
    await installation.ebb('kubeconfig', 'revoke', 'awake', 'revoked');
    token = (await installation.ebb('token', 'create', 'script')).trim();

    await awake.untilReady('app');
    for (const { name } of [asleep, awake]) {
      // The first one is due a minute after the cluster's creation.
      stored[name] = await eventually(
        async () => (await installation.ebbJson('cluster', 'backups', name))[0].name,
      );
      await installation.ebb('cluster', 'set', name, '--backup-every', '24h');
    }
    await asleep.untilAsleep();
    before = await identitiesOf(awake);
    expect([before.nodes.length, before.guests.length]).toEqual([1, 1]);
    // Only this checkout has the route.
    expect((await installation.http('GET', '/v1/defaults')).status).toBe(404);
  });

  it('upgrades, and loses no acknowledged write to the cluster or to the vault', async () => {
    const { api } = await releasedSdkOf(site);
    const writers = [Writer.ofConfigMaps(awake.access), Writer.ofSecrets(api, 'awake')];
    const untilWritten = () => Promise.all(writers.map((writer) => writer.untilAcknowledged()));
    let missing;
    try {
      await untilWritten();
      await site.upgrade(awake);
      await untilWritten();
    } finally {
      missing = await Promise.allSettled(writers.map((writer) => writer.missing()));
    }
    expect(missing).toEqual(writers.map(() => ({ status: 'fulfilled', value: [] })));
    expect((await installation.http('GET', '/v1/defaults')).status).toBe(200);
  });

  it('keeps the node and its pod, for the same kubeconfig', async () => {
    await eventually(async () => expect(await awake.kubectl('logs', 'app')).toBe('hello\n'));
    await awake.untilReady('app');
    expect(await identitiesOf(awake)).toEqual(before);
    expect(await awake.claims()).toMatchObject([{ status: { phase: 'Running' } }]);
  });

  it('leaves the other cluster asleep until a request wakes it', async () => {
    expect(await asleep.status()).toMatchObject({ reason: 'asleep' });
    expect(await asleep.programs()).toEqual([]);
    await eventually(() => expectDataOf('asleep', asleep));
  });

  it('keeps every version of the secrets, the grants and the tokens, and revives no revoked grant', async () => {
    await expectDataOf('awake', awake);
    expect(await installation.ebb('secret', 'get', 'awake', 'db', 'password', '--version', '1')).toBe(
      'first',
    );
    expect(await asGrant(grants.kept)).toBe('pod/app\n');
    await expect(asGrant(grants.revoked)).rejects.toThrow(/Unauthorized|must be logged in/);
    expect(await installation.tryEbb(['cluster', 'get', 'awake'], { EBB_TOKEN: token })).toMatchObject({
      code: 0,
    });
  });

  it.each([
    [
      'that the release stored of the cluster with a node',
      'awake',
      () => files.save('awake', 'chosen', '--stored', stored['awake']!),
    ],
    [
      'that the release stored of the sleeping cluster',
      'asleep',
      () => files.save('asleep', 'chosen', '--stored', stored['asleep']!),
    ],
    ['that was exported before the upgrade', 'awake', undefined],
    ['that the released ebb makes now', 'awake', () => files.save('awake', 'chosen')],
  ])('restores the backup %s', async (_, original, save) => {
    await save?.();
    await files.restore('copy', save ? 'chosen' : 'exported');
    const copy = await TestCluster.open(installation, 'copy');
    await eventually(() => expectDataOf(original, copy)).finally(() => copy.delete());
  });

  it('rents a new node, whose pod reaches the one on the old node', async () => {
    await awake.kubectl('exec', 'app', '--', 'sh', '-c', 'echo old >/tmp/index.html && httpd -h /tmp');
    await awake.apply(pod('second', { container: ON_ONE_PORT }));
    await awake.untilReady('second');
    const { status } = await awake.get('pod', 'app');
    const call = ['timeout', '5', 'wget', '-qO-', `http://${status.podIP}/`];
    await eventually(async () => expect(await awake.kubectl('exec', 'second', '--', ...call)).toBe('old\n'));
    expect((await awake.get('nodes')).items).toHaveLength(2);
  });
}
