import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { StackVault } from '@ebbtide/local-stack';
import { refOf, SECRET_LIMITS, secretEntries } from '@ebbtide/sdk';
import { AUTH_MOUNT, layoutOf } from '@ebbtide/vault';
import { TestCluster } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { store } from '../support/secrets';
import { start } from '../support/shell';
import type { Stack } from '../support/stack';

export function storeScenarios(stack: Stack) {
  const secret = (args: string[], input?: string | Buffer) =>
    start('ebb', ['secret', ...args], { env: stack.env, input }).done;
  const file = (name: string, content: string | Buffer) => {
    writeFileSync(join(stack.dir, name), content);
    return join(stack.dir, name);
  };
  const valuesAt = async (name: string, path: string, version?: number) =>
    Object.fromEntries(
      (await stack.api.getSecret(name, { path, version })).entries.map(({ key, base64 }) => [
        key,
        atob(base64),
      ]),
    );
  /** What the vault has under a cluster's id. */
  async function inVault(id: string) {
    const root = new StackVault(stack.folder).client();
    const mounts = Object.keys((await root.call<any>('GET', 'sys/mounts')).data);
    const names = [
      ...mounts,
      ...(await root.list('sys/policies/acl')),
      ...(await root.list(`auth/${AUTH_MOUNT}/certs`)),
    ];
    return names.filter((name) => name.includes(id));
  }

  topic('ebb secret', () => {
    const it = lane(stack, 'safe', '--sleep-after', '1s', '--external-secrets', 'off');
    const binary = Buffer.concat([Buffer.of(0xff, 0), randomBytes(1_000)]);
    let asleepSince: string | undefined;

    it('takes values from arguments, files and standard input, and gives them back', async (cluster) => {
      await cluster.untilAsleep();
      ({ asleepSince } = await cluster.status());
      expect(await stack.api.listSecrets('safe')).toEqual([]);
      expect(await inVault(cluster.id)).toEqual([]);

      const sources = [
        '--from-file',
        file('blob.bin', binary),
        '--from-env-file',
        file('app.env', 'PIN=007\nexport B="x\\ny"\n'),
      ];
      expect(
        await secret(['set', 'safe', 'app/db', 'a.b/c=d=e', '__proto__=', 'in=-', ...sources], 'é\n'),
      ).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('blob.bin is not text'),
      });
      const { data, ...rest } = await stack.ebbJson('secret', 'get', 'safe', 'app/db');
      expect(Object.entries(data)).toEqual([
        ['B', 'x\ny'],
        ['PIN', '007'],
        ['__proto__', ''],
        ['a.b/c', 'd=e'],
        ['in', 'é\n'],
      ]);
      expect(rest).toMatchObject({ version: 1, binaryData: { 'blob.bin': binary.toString('base64') } });
      expect(await stack.ebb('secret', 'get', 'safe', 'app/db', 'in')).toBe('é\n');
      const { mount, policy, role } = layoutOf(cluster.id);
      expect(await inVault(cluster.id)).toEqual([`${mount}/`, policy, role]);
    });

    it('keeps the other keys, makes no version for nothing, and rolls back a change or a deletion', async (cluster) => {
      await Promise.all(['a', 'b', 'c'].map((key) => store(cluster, 'api', { [key]: '1' })));
      expect(await store(cluster, 'api', { a: '1' })).toMatchObject({ version: 3 });
      await stack.ebb('secret', 'set', 'safe', 'api', 'a=2', 'b=2', '--replace');
      await stack.ebb('secret', 'delete', 'safe', 'api', 'b');
      expect(await valuesAt('safe', 'api')).toEqual({ a: '2' });
      await stack.ebb('secret', 'rollback', 'safe', 'api', '3');
      expect(await valuesAt('safe', 'api')).toEqual({ a: '1', b: '1', c: '1' });
      expect(await valuesAt('safe', 'api', 4)).toEqual({ a: '2', b: '2' });

      await stack.ebb('secret', 'delete', 'safe', 'api');
      await expect(valuesAt('safe', 'api')).rejects.toThrow('has no secret api');
      expect(await stack.ebbJson('secret', 'list', 'safe')).toMatchObject([{ path: 'app/db' }]);
      expect(await stack.ebb('secret', 'history', 'safe', 'api')).toMatch(
        /^api +5 +stored.*\napi +6 +deleted/m,
      );
      await stack.ebb('secret', 'rollback', 'safe', 'api');
      expect(await valuesAt('safe', 'api')).toEqual({ a: '1', b: '1', c: '1' });

      await stack.ebb('secret', 'delete', 'safe', 'api', '--purge');
      await expect(stack.api.secretHistory('safe', 'api')).rejects.toThrow('has no secret api');
    });

    it('refuses bad input with its cause, quotes no value, and keeps the old one', async (cluster) => {
      // JSON escapes each of these characters as six bytes.
      await store(cluster, 'full', { k: '<'.repeat(SECRET_LIMITS.bytes - 1) });
      await store(cluster, 'kept', { k: 'old' });
      const refusals: [string[], RegExp][] = [
        [['a/../kept', 'k=hush'], /path must be .*"\.\." is not allowed/],
        [['kept', 'hush'], /argument 1 after the path must be KEY=VALUE/],
        [['kept', '--from-file', `k=${file('big', 'hush'.repeat(70_000))}`], /at most 262144 bytes/],
        [
          ['kept', 'k=hush', '--from-env-file', file('bad.env', 'A=hush\nhush\n')],
          /Line 2 of .* must be KEY=VALUE/,
        ],
        [['full', 'more=hush'], /at most 262144 bytes of keys and values, and this would have 262152/],
      ];
      for (const [args, cause] of refusals) {
        const { code, stderr } = await secret(['set', 'safe', ...args]);
        expect([code, stderr, stderr.includes('hush')]).toEqual([1, expect.stringMatching(cause), false]);
      }
      await expect(store(cluster, 'kept', { k: randomBytes(2 ** 20) })).rejects.toThrow(
        'at most 1048576 bytes',
      );

      const bus = await stack.connectBus();
      const ref = refOf(await stack.api.getCluster('safe'));
      const send = (path: string, as = ref) =>
        bus.send('ebb.v1.secrets.set', {
          cluster: as,
          secret: { path, entries: secretEntries([['k', 'hush']]) },
        });
      await expect(send('../../sys/x')).rejects.toThrow('secret.path must be');
      await expect(send('kept', { ...ref, name: 'other' })).rejects.toThrow('no cluster other');
      await bus.close();
      expect(await valuesAt('safe', 'kept')).toEqual({ k: 'old' });
    });

    it('is in a backup, and has not woken the cluster', async (cluster) => {
      await stack.api.deleteSecret('safe', { path: 'kept' });
      const backup = [join(stack.dir, 'safe.backup'), '--key-file', join(stack.dir, 'safe.key')];
      await stack.ebb('cluster', 'backup', 'safe', '-o', ...backup);
      expect(await cluster.status()).toMatchObject({
        reason: 'asleep',
        asleepSince,
        secretsWrittenAt: expect.any(String),
      });

      const copy = await stack.ebbJson('cluster', 'restore', 'safe-copy', '-f', ...backup);
      expect(copy.spec.externalSecrets).toBe('off');
      expect((await stack.api.listSecrets('safe-copy')).map(({ path }) => path)).toEqual(['app/db', 'full']);
      expect(await valuesAt('safe-copy', 'app/db')).toEqual(await valuesAt('safe', 'app/db'));
      await stack.ebb('cluster', 'delete', 'safe-copy', '--wait');
    });

    it('is deleted with its cluster, and a new cluster of that name sees none of it', async (cluster) => {
      await cluster.delete();
      expect(await inVault(cluster.id)).toEqual([]);
      const next = await TestCluster.create(stack, 'safe');
      await expect(valuesAt('safe', 'app/db')).rejects.toThrow('has no secret');
      expect((await next.get('crds')).items).toEqual([]);
      await store(next, 'fresh', { k: 'v' });
      expect(await stack.api.listSecrets('safe')).toMatchObject([{ path: 'fresh' }]);
    });
  });
}
