import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { clusterPath, homeNamespace } from '@ebbtide/sdk';
import { TestCluster } from '../support/cluster';
import { lane } from '../support/lanes';
import { Person, takeVouchesBack } from '../support/people';
import { eventually, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
afterAll(() => takeVouchesBack(stack));
const WHO_AM_I = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
/** For CN=jane. Its key was thrown away. */
const SIGNING_REQUEST = `-----BEGIN CERTIFICATE REQUEST-----
MIGOMEICAQAwDzENMAsGA1UEAwwEamFuZTAqMAUGAytlcAMhAACJEhC96ea6qefR
vu62otWOpbC0RevsrGztMngIo6wNoAAwBQYDK2VwA0EAVtR/EhCXfpeN8E9zds1V
vBAn4PElex6brU2qKWpbWhWjuP72DchI1PmULbB0fACiJwIzIJ5mZPXKyV63EDKV
DQ==
-----END CERTIFICATE REQUEST-----
`;

async function tokenSecretOf(cluster: TestCluster, name: string) {
  await cluster.kubectl('create', 'serviceaccount', name);
  const metadata = { name, annotations: { 'kubernetes.io/service-account.name': name } };
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/service-account-token',
    metadata,
  });
  return eventually(async () => {
    const { data } = await cluster.get('secret', name);
    expect(data).toHaveProperty('token');
    return atob(data.token);
  });
}

/** The user that the token is taken for, or the status of its refusal. With no name, the path is a bare one. */
async function userOf(token: string, name?: string) {
  const path = (name ? clusterPath(stack.account, name) : '') + WHO_AM_I;
  const { status, body } = await stack.http('POST', path, { token, body: '{}' });
  return status === 201 ? body.status.userInfo.username : status;
}

describe('ordinary clients', () => {
  const step = lane(stack, 'clients', '--hold', '30d');

  step('get 413 for a body that is too large, and go on', async (cluster) => {
    const body = JSON.stringify({ metadata: { name: 'large' }, data: { a: 'a'.repeat(20_000_000) } });
    const path = `${clusterPath(stack.account, cluster.name)}/api/v1/namespaces/default/configmaps`;
    for (const connection of ['keep-alive', 'close'])
      expect(
        await stack.http('POST', path, { token: cluster.access.token, body, headers: { connection } }),
      ).toMatchObject({
        status: 413,
        body: { reason: 'RequestEntityTooLarge' },
      });
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', ...JSON.parse(body) });
    const { stderr } = await cluster.startKubectl(['create', '--validate=false', '-f', '-'], { input }).done;
    expect(stderr).toContain('RequestEntityTooLarge');
    await cluster.kubectl('create', 'configmap', 'small');
  });

  step("are told that Kubernetes' own signers sign nothing", async (cluster) => {
    const signers = { other: 'example.com/signer', builtin: 'kubernetes.io/kube-apiserver-client' };
    await cluster.apply(
      ...Object.entries(signers).map(([name, signerName]) => ({
        apiVersion: 'certificates.k8s.io/v1',
        kind: 'CertificateSigningRequest',
        metadata: { name },
        spec: { request: btoa(SIGNING_REQUEST), signerName, usages: ['client auth'] },
      })),
    );
    await cluster.kubectl('certificate', 'approve', 'other', 'builtin');
    await eventually(async () =>
      expect((await cluster.get('csr', 'builtin')).status.conditions).toMatchObject([
        { type: 'Approved' },
        { type: 'Failed', status: 'True', message: expect.stringContaining('ebb kubeconfig') },
      ]),
    );
    expect((await cluster.get('csr', 'other')).status.conditions).toMatchObject([{ type: 'Approved' }]);
  });

  step(
    'learn when a grant that exists ends, and are refused one with no end in its place',
    async ({ name }) => {
      const ask = (...flags: string[]) => stack.tryEbb(['kubeconfig', name, '--name', 'ci', ...flags]);
      expect(await ask('--ttl', '30d')).toMatchObject({ code: 0, stderr: '' });
      const { expiresAt } = (await stack.api.listGrants(name)).at(-1)!;
      expect(await ask()).toMatchObject({
        code: 0,
        stderr: expect.stringContaining(`ends at ${expiresAt!}`),
      });
      expect(await ask('--role', 'admin')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('revoke it'),
      });
    },
  );

  step(
    "use a ServiceAccount's token Secret, which reaches no other cluster and wakes none",
    async (cluster) => {
      const sleeper = await TestCluster.create(stack, 'clients-sleeper');
      const [token, sleepers] = [await tokenSecretOf(cluster, 'ci'), await tokenSecretOf(sleeper, 'other')];
      expect(await cluster.kubectl('--token', token, 'auth', 'whoami')).toContain(
        'system:serviceaccount:default:ci',
      );
      expect(await userOf(token)).toBe('system:serviceaccount:default:ci');
      expect(await userOf(sleepers)).toBe('system:serviceaccount:default:other');
      const refusalAt = (name: string) =>
        stack.http('GET', `${clusterPath(stack.account, name)}/api`, { token });
      expect(await refusalAt(sleeper.name)).toEqual({ ...(await refusalAt('absent')), status: 401 });

      await stack.ebb('cluster', 'set', sleeper.name, '--sleep-after', '1s');
      await sleeper.untilAsleep();
      const asleep = await sleeper.status();
      expect([await userOf(sleepers), await userOf(sleepers, sleeper.name)]).toEqual([401, 401]);
      expect(await sleeper.status()).toEqual(asleep);
      await sleeper.delete();

      await cluster.kubectl('delete', 'secret', 'ci');
      await eventually(async () => expect(await userOf(token, cluster.name)).toBe(401));
    },
  );

  it.concurrent("a deleted account's suspension and quotas stay, in one Account", async () => {
    const { did, api } = await Person.signedIn(stack, 'leaver');
    const restrictions = { suspended: true, quotas: { nodes: 1 } };
    await stack.api.updateAccount(did, restrictions);
    const stored = async () =>
      (await stack.hostingJson('accounts', '-A')).items.filter(({ spec }: any) => spec.did === did);
    const [{ metadata }] = await stored();
    await stack.hosting('delete', 'account', '-n', metadata.namespace, metadata.name, '--wait=false');
    await eventually(async () =>
      expect((await stored()).map(({ metadata, spec }: any) => [metadata.name, spec])).toEqual([
        [homeNamespace(did), { did, ...restrictions }],
      ]),
    );
    await expect(api.listClusters()).rejects.toMatchObject({ code: 'unauthorized' });
  });
});

describe('transfers', () => {
  const step = lane(stack, 'moved');
  const file = join(stack.dir, 'moved.backup');
  const env = { ...stack.env, EBB_BACKUP_KEY_FILE: join(stack.dir, 'moved.key') };
  const ebb = (...args: string[]) => start('ebb', ['cluster', ...args], { env });
  const names = async () => (await stack.api.listClusters()).map(({ metadata }) => metadata.name);
  let token: string;
  afterAll(() => stack.tryEbb(['cluster', 'delete', 'moved-copy', '--wait']));

  step('say what they wait for, and hold nothing up once they are interrupted', async (cluster) => {
    token = await tokenSecretOf(cluster, 'ci');
    await stack.api.setSecret(cluster.name, { path: 'db', entries: [{ key: 'a', base64: btoa('b') }] });
    expect(await ebb('backup', cluster.name, '-o', file).done).toMatchObject({ code: 0 });

    const leaving = new AbortController();
    async function* stalled() {
      yield Buffer.alloc(1);
      await new Promise(() => undefined);
    }
    const blocker = stack.api
      .restore('moved-stalled', stalled(), { signal: leaving.signal })
      .catch(() => undefined);
    const waiting = [ebb('backup', cluster.name, '-o', file), ebb('restore', 'moved-copy', '-f', file)];
    for (const { output, child } of waiting) {
      await eventually(() =>
        expect(output.stderr).toContain('Waiting for the restore of cluster moved-stalled'),
      );
      child.kill('SIGINT');
    }
    expect(await Promise.all(waiting.map(({ done }) => done))).toMatchObject([
      { code: 1, stderr: expect.stringContaining(`Interrupted. ${file} is as it was.`) },
      { code: 1, stderr: expect.stringContaining('Interrupted. No cluster was made.') },
    ]);
    leaving.abort();
    await blocker;
    expect(await ebb('backup', cluster.name, '-o', file).done).toMatchObject({ code: 0 });
    expect(await names()).not.toContain('moved-copy');
  });

  step('remove the cluster of a restore that is interrupted half-way, and say so', async () => {
    let restore!: ReturnType<typeof ebb>;
    await stack.whileStopped(['secrets'], async () => {
      restore = ebb('restore', 'moved-copy', '-f', file);
      await eventually(async () => expect(await names()).toContain('moved-copy'));
      restore.child.kill('SIGINT');
      await eventually(() => expect(restore.output.stderr).toContain('Finding out'));
    });
    expect(await restore.done).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('No cluster was made.'),
    });
    await eventually(async () => expect(await names()).not.toContain('moved-copy'));
  });

  step("keep a token Secret working, but never lead the copy's client to the original", async () => {
    expect(await ebb('restore', 'moved-copy', '-f', file, '--wait').done).toMatchObject({ code: 0 });
    for (const name of ['moved', 'moved-copy'])
      expect(await userOf(token, name)).toBe('system:serviceaccount:default:ci');
    expect(await userOf(token)).toBe(403);
  });
});
