import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { loadKubeconfig } from '@ebbtide/controller-kit';
import { clusterPath } from '@ebbtide/sdk';
import { pod, type TestCluster } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { eventually, sh } from '../support/shell';
import type { Stack } from '../support/stack';

const LONGEST = 'g'.repeat(63);

export function grantScenarios(stack: Stack) {
  /** What the holder of a grant's kubeconfig can do. */
  async function holder(cluster: TestCluster, grant: string, ...flags: string[]) {
    const file = join(stack.dir, `${cluster.id}-${grant}.kubeconfig`);
    writeFileSync(file, await stack.ebb('kubeconfig', cluster.name, '--name', grant, ...flags));
    const start = (args: string[], env = {}) =>
      cluster.startKubectl(args, { env: { KUBECONFIG: file, ...env } });
    return { token: loadKubeconfig(file).token!, start, run: (...args: string[]) => start(args).done };
  }

  const statusFor = async ({ name }: TestCluster, token: string) =>
    (await stack.http('GET', `${clusterPath(stack.account, name)}/api/v1/namespaces/default/pods`, { token }))
      .status;
  const forbidden = { code: 1, stderr: expect.stringMatching(/forbidden/i) };

  topic('grants', () => {
    // `list` is also a word of the command.
    const scenario = lane(stack, 'list', '--hold', '0');

    scenario('give each role its rights and no more, from the first request on', async (cluster) => {
      const [viewer, editor] = await Promise.all([
        holder(cluster, LONGEST, '--role', 'view'),
        holder(cluster, 'editor', '--role', 'edit'),
      ]);
      expect(await statusFor(cluster, viewer.token)).toBe(200);
      expect(await viewer.run('create', 'configmap', 'note')).toMatchObject(forbidden);
      expect(await viewer.run('get', 'secrets')).toMatchObject(forbidden);
      expect(await editor.run('create', 'configmap', 'note')).toMatchObject({ code: 0 });
      expect(
        await editor.run('create', 'rolebinding', 'up', '--clusterrole=view', '--user=me'),
      ).toMatchObject(forbidden);

      await expect(stack.api.kubeconfig('list', { name: LONGEST, role: 'admin' })).rejects.toThrow(
        /revoke it first/,
      );
      expect(await stack.ebb('kubeconfig', 'list', 'list')).toMatch(/^editor +edit +active +never +-$/m);
      await eventually(async () => {
        const lines = (await stack.ebb('cluster', 'audit', 'list', '--tail', '500')).trimEnd().split('\n');
        expect(lines.map((line) => JSON.parse(line))).toContainEqual(
          expect.objectContaining({
            objectRef: expect.objectContaining({ name: 'note' }),
            user: expect.objectContaining({ username: expect.stringContaining('editor') }),
          }),
        );
      }, 30_000);
      expect(await stack.api.auditLog('list', 2)).toHaveLength(2);
    });

    scenario('hold the first request while the role is not yet filled', async (cluster) => {
      const { aggregationRule } = await cluster.get('clusterrole', 'view');
      const patchView = (patch: object) =>
        cluster.kubectl('patch', 'clusterrole/view', '--type=merge', '-p', JSON.stringify(patch));
      await patchView({ aggregationRule: null, rules: null });
      const { token } = await holder(cluster, 'early', '--role', 'view');
      const [status] = await Promise.all([
        statusFor(cluster, token),
        sleep(2_000).then(() => patchView({ aggregationRule })),
      ]);
      await stack.api.revokeGrant('list', 'early');
      expect(status).toBe(200);
    });

    scenario('are not lost when many change at once', async () => {
      const names = Array.from({ length: 8 }, (_, index) => `crowd-${index}`);
      await Promise.all([
        ...names.map((name) => stack.api.kubeconfig('list', { name })),
        ...[LONGEST, 'editor'].map((name) => stack.api.revokeGrant('list', name)),
      ]);
      expect((await stack.api.listGrants('list')).map(({ name }) => name).sort()).toEqual([
        ...names,
        'owner',
      ]);
      await Promise.all(names.map((name) => stack.api.revokeGrant('list', name)));
    });

    scenario('end with their ttl, and leave their name free', async (cluster) => {
      const brief = await holder(cluster, 'brief', '--ttl', '5s');
      await brief.run('get', 'configmaps', '--watch');
      expect(await statusFor(cluster, brief.token)).toBe(401);
      expect(await stack.ebbJson('kubeconfig', 'list', 'list')).toEqual([
        { name: 'owner', role: 'admin', expired: false },
        { name: 'brief', role: 'admin', expired: true, expiresAt: expect.any(String) },
      ]);
      const next = await holder(cluster, 'brief', '--role', 'view');
      expect([await statusFor(cluster, brief.token), await statusFor(cluster, next.token)]).toEqual([
        401, 200,
      ]);
      expect(await next.run('get', 'secrets')).toMatchObject(forbidden);
    });

    scenario(
      'stop at once when revoked, with their streams and the tokens that they minted',
      async (cluster) => {
        await cluster.apply(pod('shell'));
        const guest = await holder(cluster, 'guest');
        const { username } = JSON.parse((await guest.run('auth', 'whoami', '-o', 'json')).stdout).status
          .userInfo;
        const [, , namespace, account] = username.split(':');
        const minted = (await guest.run('create', 'token', account, '-n', namespace)).stdout.trim();
        expect(await statusFor(cluster, minted)).toBe(200);
        await cluster.untilReady('shell');
        const exec = ['exec', 'shell', '--', 'sh', '-c', 'echo in shell; sleep 3600'];
        const streams = [
          guest.start(['get', 'pods', '--watch']),
          guest.start(['get', 'pods', '--watch', `--token=${minted}`]),
          guest.start(exec),
          guest.start(exec, { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: 'false' }),
        ];
        const owners = cluster.startKubectl(['get', 'pods', '--watch']);
        for (const { output } of [...streams, owners])
          await eventually(() => expect(output.stdout).toContain('shell'));

        await stack.ebb('kubeconfig', 'revoke', 'list', 'guest');
        expect([await statusFor(cluster, guest.token), await statusFor(cluster, minted)]).toEqual([401, 401]);
        await eventually(
          () => expect(streams.map(({ child }) => child.exitCode)).not.toContain(null),
          30_000,
        );
        await eventually(async () =>
          expect(
            await cluster.kubectl('get', 'serviceaccount', account, '-n', namespace, '--ignore-not-found'),
          ).toBe(''),
        );
        expect(owners.child.exitCode).toBeNull();
        await owners.stop();

        const next = await holder(cluster, 'guest');
        const tokens = [next.token, guest.token, minted];
        expect(await Promise.all(tokens.map((token) => statusFor(cluster, token)))).toEqual([200, 401, 401]);
        await cluster.kubectl('delete', 'pod', 'shell', '--wait=false');
      },
    );

    scenario("merge into the user's kubeconfig, also after the owner's was revoked", async (cluster) => {
      const env = { ...stack.env, KUBECONFIG: join(stack.dir, `${cluster.id}-merged`) };
      const theirs = '# Mine.\ncurrent-context: list\ncontexts:\n- name: list\n  context: {cluster: other}\n';
      writeFileSync(env.KUBECONFIG, theirs, { mode: 0o600 });
      const merge = () => stack.tryEbb(['kubeconfig', 'list', '--merge'], env);
      const merged = {
        code: 0,
        stdout: '',
        stderr: expect.stringContaining('kubectl config use-context list-2\n'),
      };
      expect(await merge()).toEqual(merged);
      await stack.api.revokeGrant('list', 'owner');
      expect(await merge()).toEqual(merged);
      expect(await statusFor(cluster, cluster.access.token!)).toBe(401);
      expect(await sh('kubectl', ['--context=list-2', 'get', 'configmap', 'note'], { env })).toContain(
        'note',
      );
      expect(readFileSync(env.KUBECONFIG, 'utf8').slice(0, theirs.length)).toBe(theirs);
    });
  });
}
