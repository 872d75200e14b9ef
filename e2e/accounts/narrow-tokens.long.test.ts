import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { ownImageFile } from '../support/own-image';
import { eventually, patient, sh, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
let other: TestCluster;

/** A terminal that has only a new token, and a kubeconfig once `useCluster` has fetched one. */
async function withToken(name: string, ...flags: string[]) {
  const EBB_TOKEN = (await stack.ebb('token', 'create', name, ...flags)).trim();
  const env = { ...stack.env, EBB_TOKEN, KUBECONFIG: join(stack.dir, `token-${name}.kubeconfig`) };
  const ebb = (...args: string[]) => sh('ebb', args, { env });
  return {
    env,
    ebb,
    kubectl: (...args: string[]) => sh('kubectl', args, { env }),
    useCluster: async (cluster: string) => writeFileSync(env.KUBECONFIG, await ebb('kubeconfig', cluster)),
    apply: (name: string, spec: object, ...more: string[]) =>
      sh('ebb', ['apply', '-f', '-', ...more], {
        env,
        input: JSON.stringify({
          apiVersion: 'ebbtide.dev/v1alpha1',
          kind: 'Cluster',
          metadata: { name },
          spec,
        }),
      }),
  };
}

const untilGone = (name: string) =>
  eventually(() => expect(stack.api.getCluster(name)).rejects.toMatchObject({ code: 'not-found' }));

beforeAll(async () => {
  other = await TestCluster.create(stack, 'payroll', '--sleep-after', '1s');
  await other.untilAsleep();
});
afterAll(async () => {
  expect(await other.status()).toMatchObject({ reason: 'asleep' });
  await other.delete();
});

it.concurrent(
  'runs a failing Job in a cluster that expires, and reads its log while the cluster sleeps',
  async () => {
    const { env, ebb, kubectl, apply, useCluster } = await withToken(
      'nightly',
      '--own-clusters',
      '--max-ttl',
      '2h',
    );
    const watch = start('ebb', ['cluster', 'list', '--watch'], { env });
    const spec = { ttl: '1h', sleepAfter: '1s', scaling: { hold: '0s' } };
    expect(await apply('nightly-1', spec, '--wait')).toContain('created');
    expect(await apply('nightly-1', spec)).toContain('unchanged');
    await expect(ebb('cluster', 'get', 'payroll')).rejects.toThrow('You have no cluster payroll');

    expect(JSON.parse(await ebb('whoami', '-o', 'json')).used).toMatchObject({ clusters: 1 });

    const image = 'registry.invalid/report:latest';
    await ebb('image', 'load', 'nightly-1', await ownImageFile(stack.dir, image));
    await useCluster('nightly-1');
    const container = { name: 'report', image, command: ['sh', '-c', 'echo "no such table"; exit 7'] };
    const template = { spec: { restartPolicy: 'Never', containers: [container] } };
    const job = {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'report' },
      spec: { backoffLimit: 0, template },
    };
    await sh('kubectl', ['apply', '-f', '-'], { env, input: JSON.stringify(job) });
    await kubectl('wait', 'job/report', '--for=condition=Failed', `--timeout=${patient(120)}s`);

    const status = async () => JSON.parse(await ebb('cluster', 'get', 'nightly-1', '-o', 'json')).status;
    await eventually(async () => expect(await status()).toMatchObject({ reason: 'asleep' }));
    const { asleepSince } = await status();
    expect(await ebb('nodes', 'nightly-1')).toMatch(/^nightly-1-node1 .*Released/m);
    expect(await start('ebb', ['logs', 'nightly-1', 'job/report'], { env }).done).toEqual({
      code: 0,
      stdout: 'no such table\n',
      stderr: expect.stringContaining('exit code 7'),
    });
    expect(await status()).toMatchObject({ reason: 'asleep', asleepSince });

    await ebb('cluster', 'set', 'nightly-1', '--ttl', '3s');
    await eventually(async () => expect(await ebb('cluster', 'list', '-o', 'json')).toBe('[]\n'));
    const { stdout, stderr } = await watch.stop();
    expect(stdout).toContain('nightly-1');
    expect(stdout + stderr).not.toContain('payroll');
  },
);

it.concurrent('keeps a token for its own clusters within its limits', async () => {
  const { ebb, apply } = await withToken('tmp', '--own-clusters', '--max-ttl', '1h');
  const refuses = (message: string, ...args: string[]) => expect(ebb(...args)).rejects.toThrow(message);
  await refuses('at most 1h', 'cluster', 'create', 'tmp-1');
  await refuses('at most 1h', 'cluster', 'create', 'tmp-1', '--ttl', '61m');
  await refuses('may not protect', 'cluster', 'create', 'tmp-1', '--protect');
  for (const flags of [[], ['--dry-run']])
    await expect(apply('payroll', { ttl: '1m' }, ...flags)).rejects.toThrow('names start with tmp-');

  await ebb('cluster', 'create', 'tmp-1', '--ttl', '1h');
  await ebb('cluster', 'down', 'tmp-1', '--wait');
  await refuses('at most 1h', 'cluster', 'set', 'tmp-1', '--ttl', 'none');
  // The limit counts from the cluster's creation, so the TTL that was allowed then is too long later.
  await eventually(() => refuses('at most 1h', 'cluster', 'set', 'tmp-1', '--ttl', '1h'));
  await refuses('may not protect', 'cluster', 'set', 'tmp-1', '--ttl', 'none', '--protect');
  await expect(apply('tmp-1', { ttl: '2h' })).rejects.toThrow('at most 1h');
  await expect(apply('tmp-1', { protected: true })).rejects.toThrow('may not protect');
  await refuses('may not choose a grant', 'kubeconfig', 'tmp-1', '--name', 'owner');
  await refuses('may not do this', 'token', 'create', 'wider');

  await stack.ebb('cluster', 'set', 'tmp-1', '--ttl', 'none', '--protect');
  await refuses('may not lift', 'cluster', 'set', 'tmp-1', '--no-protect', '--ttl', '1m');
  await refuses('protected', 'cluster', 'delete', 'tmp-1', '--yes');
  await stack.ebb('cluster', 'set', 'tmp-1', '--no-protect');
  await ebb('cluster', 'delete', 'tmp-1', '--yes', '--wait');

  await stack.api.createCluster({ name: 'tmp-1' });
  await refuses('You have no cluster tmp-1', 'cluster', 'get', 'tmp-1');
  for (const flags of [[], ['--dry-run']])
    await expect(apply('tmp-1', { ttl: '1m' }, ...flags)).rejects.toThrow('already have a cluster named');
  await stack.api.deleteCluster('tmp-1');
  await untilGone('tmp-1');
});

it.concurrent('gives a token its role in a named cluster, until the token or its grant ends', async () => {
  const web = await TestCluster.create(stack, 'web');
  await expect(withToken('typo', '--cluster', 'web', '--cluster', 'wbe', '--role', 'view')).rejects.toThrow(
    'You have no cluster wbe',
  );
  const [viewer, admin] = [
    await withToken('viewer', '--cluster', 'web', '--role', 'view'),
    await withToken('deploy', '--cluster', 'web', '--role', 'admin'),
  ];
  const tokens = await stack.ebb('token', 'list');
  expect(tokens).toMatch(/ viewer .* view in web$/m);
  expect(tokens).not.toContain('typo');
  // A version without narrow tokens accepts only what is in `spec.tokens`, and gives it full rights.
  const stored = (await stack.hostingJson('accounts', '-A')).items.find(
    ({ spec }: any) => spec.did === stack.account,
  ).spec;
  expect(stored.narrowTokens).toContainEqual(expect.objectContaining({ name: 'viewer' }));
  expect(stored.tokens).not.toContainEqual(expect.objectContaining({ name: 'viewer' }));
  await Promise.all([viewer.useCluster('web'), admin.useCluster('web')]);

  await admin.kubectl('create', 'configmap', 'settings');
  await expect(viewer.kubectl('delete', 'configmap', 'settings')).rejects.toThrow('Forbidden');
  await admin.ebb('cluster', 'set', 'web', '--max-nodes', '1');
  await expect(admin.ebb('cluster', 'set', 'web', '--ttl', '1s')).rejects.toThrow('that it created');
  await expect(viewer.apply('web', {})).rejects.toThrow('has the role view');
  const server = (await stack.api.credential('web')).server.replace(/web$/, 'payroll');
  await expect(
    admin.kubectl('--server', server, 'get', '--raw', `${new URL(server).pathname}/api`),
  ).rejects.toThrow(/logged in|Unauthorized/);

  const streamsOf = async ({ env }: typeof viewer) => {
    const [objects, changes] = [
      start('kubectl', ['get', 'configmaps', '--watch'], { env }),
      start('ebb', ['cluster', 'get', 'web', '--watch'], { env }),
    ];
    await eventually(() => expect(objects.output.stdout + changes.output.stdout).toMatch(/settings[^]*web/));
    return () => Promise.all([objects.done, expect(changes.done).resolves.toMatchObject({ code: 1 })]);
  };
  const ended = [await streamsOf(viewer), await streamsOf(admin)];
  const grant = (await stack.api.listGrants('web')).find(({ name }) => name.startsWith('token-viewer-'))!;
  await stack.ebb('kubeconfig', 'revoke', 'web', grant.name);
  await stack.ebb('token', 'revoke', 'deploy');
  await Promise.all(ended.map((untilEnded) => untilEnded()));
  for (const { kubectl } of [viewer, admin])
    await expect(kubectl('get', 'configmaps')).rejects.toThrow(/logged in|Unauthorized/);
  expect(await stack.api.listGrants('web')).toMatchObject([{ name: 'owner' }]);
  await web.delete();
});
