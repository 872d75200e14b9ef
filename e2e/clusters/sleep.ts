import { X509Certificate } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { IMAGE, type TestCluster } from '../support/cluster';
import { keysOf } from '../support/control-plane';
import { expiredAuthority } from '../support/expired';
import type { Installation } from '../support/installation';
import { lane, topic } from '../support/lanes';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';

export function sleepScenarios(stack: Installation) {
  const starts = (cluster: TestCluster<Installation>, log: string) =>
    log.split('\n').filter((line) => line.includes(cluster.id) && line.includes('"phase":"Initializing"'))
      .length;
  const tokenOf = async (cluster: TestCluster<Installation>, grant: string) =>
    /token: (\S+)/.exec(await stack.api.kubeconfig(cluster.name, { name: grant }))![1]!;

  topic('sleep', () => {
    const it = lane(stack, 'z'.repeat(63), '--sleep-after', '2s');

    it('leaves no process, and only a standing grant wakes the cluster', async (cluster) => {
      const revoked = await tokenOf(cluster, 'leaver');
      await cluster.kubectl('create', 'configmap', 'kept', '--from-literal=a=b');
      const tenants = (await cluster.kubectl('create', 'token', 'default')).trim();
      await cluster.untilAsleep();

      const { usedUntil } = await cluster.status();
      await stack.api.revokeGrant(cluster.name, 'leaver');
      for (const token of [revoked, tenants, 'nonsense'])
        expect((await stack.http('GET', CONFIG_MAPS, { token })).status).toBe(401);
      expect(await stack.api.explain(cluster.name)).toMatchObject({ pods: [], nodes: [] });
      expect(await stack.ebb('cluster', 'audit', cluster.name)).toMatch(/ebbtide-grant-owner.*"name":"kept"/);
      await cluster.untilCondition('RevocationSettled', { status: 'False', reason: 'AwaitingWake' });
      expect(await cluster.status()).toMatchObject({ reason: 'asleep', usedUntil });
      expect(await cluster.programs()).toEqual([]);
    });

    it('holds a hundred requests for one start, and settles the revocation before it answers', async (cluster) => {
      const log = stack.followLog('control-plane');
      const { token } = cluster.access;
      const accounts = stack.http('GET', '/api/v1/namespaces/kube-system/serviceaccounts', { token });
      const answers = await Promise.all(
        Array.from({ length: 99 }, () => stack.http('GET', `${CONFIG_MAPS}/kept`, { token })),
      );
      expect(answers.map(({ body }) => body.data)).toEqual(answers.map(() => ({ a: 'b' })));
      expect(JSON.stringify((await accounts).body).match(/(?<="ebbtide-grant-)[a-z]+/g)).toEqual(['owner']);
      expect(starts(cluster, await log())).toBe(1);
      await cluster.untilCondition('RevocationSettled', {
        status: 'True',
        reason: 'ServiceAccountErasedAtWake',
      });
    });

    it('stays awake for an open watch, and drops no request that races with the sleep', async (cluster) => {
      const watch = cluster.startKubectl(['get', 'configmaps', '--watch']);
      await eventually(() => expect(watch.output.stdout).toContain('kept'));
      const { instance } = await cluster.status();
      await sleep(7_000);
      expect(await cluster.status()).toMatchObject({ phase: 'Ready', instance });
      await watch.stop();

      // Writes around the moment at which it is due to sleep, each of which puts that off.
      const { token } = cluster.access;
      const names = ['early', 'on-time', 'late'];
      for (const [index, name] of names.entries()) {
        await sleep(1_200);
        await sleep(Date.parse((await cluster.status()).usedUntil!) + 2_000 + (index - 1) * 25 - Date.now());
        const body = JSON.stringify({ metadata: { name } });
        expect(await stack.http('POST', CONFIG_MAPS, { token, body })).toMatchObject({ status: 201 });
      }
      expect((await cluster.get('configmaps', ...names)).items).toHaveLength(3);
    });

    it('does not start with missing or wrong keys, and makes no new ones', async (cluster) => {
      await cluster.untilAsleep();
      const { remove, replace } = await keysOf(cluster);
      await remove();
      await stack.api.updateCluster(cluster.name, { running: true });
      await cluster.untilStatus({ reason: 'failing', message: expect.stringContaining('keys are missing') });
      await expect(keysOf(cluster)).rejects.toThrow('NotFound');
      await replace({ secretboxKey: Buffer.alloc(32).toString('base64') });
      await cluster.untilStatus({
        reason: 'failing',
        message: expect.stringContaining('not those of its stored data'),
      });
      expect(await cluster.programs()).toEqual([]);

      await stack.ebb('cluster', 'down', cluster.name, '--wait');
      await replace();
      const { status, body } = await stack.http('GET', CONFIG_MAPS, { token: cluster.access.token });
      expect([status, body.message]).toEqual([503, expect.stringContaining('ebb cluster up')]);
    });

    it('renews a CA that ended while the cluster was not running', async (cluster) => {
      const { cert, key } = await expiredAuthority();
      await (await keysOf(cluster)).replace({ caCert: cert, caKey: key });
      await stack.ebb('cluster', 'up', cluster.name, '--wait');
      expect((await cluster.get('configmap', 'kept')).data).toEqual({ a: 'b' });
      const { keys } = await keysOf(cluster);
      expect(new X509Certificate(keys['caCert']!).validToDate.getTime()).toBeGreaterThan(Date.now());
      expect(keys['caKey']).toBe(key);
      await eventually(async () =>
        expect((await cluster.get('configmap', 'kube-root-ca.crt')).data).toEqual({
          'ca.crt': keys['caCert'],
        }),
      );
    });

    // Only a process of this machine can be made to stand still.
    if (stack.runtime === 'process')
      it('wakes for kubectl, even if its first discovery times out', async (tenant) => {
        const cluster = tenant as TestCluster<Stack>;
        await cluster.untilAsleep();
        const env = { KUBECACHEDIR: mkdtempSync(join(stack.dir, 'cache-')) };
        const kubectl = cluster.startKubectl(['get', 'configmap', 'kept', '--request-timeout=10s'], { env });
        await eventually(() => process.kill(cluster.apiServerPid(), 'SIGSTOP'));
        await eventually(() => expect(kubectl.output.stderr).toMatch(/deadline exceeded|Timeout/)).finally(
          () => process.kill(cluster.apiServerPid(), 'SIGCONT'),
        );
        expect(await kubectl.done).toMatchObject({ code: 0, stdout: expect.stringContaining('kept') });
      });

    it('is not kept awake by a forged token, and is woken by a wish for spare room', async (cluster) => {
      const [header, claims] = (await cluster.kubectl('create', 'token', 'default')).split('.');
      await eventually(async () => {
        await stack.http('GET', '/api?timeout=never', { token: `${header}.${claims}.AAAA` });
        expect(await cluster.status()).toMatchObject({ reason: 'asleep' });
      });
      // With no budget, nothing is rented.
      await stack.api.updateCluster(cluster.name, { spare: { cpu: '1' }, maxPricePerHour: 0 });
      await cluster.untilStatus({ phase: 'Ready' });
    });
  });

  topic('a CronJob', () => {
    const it = lane(stack, 'cron', '--sleep-after', '1s', '--hold', '0');

    it('wakes its cluster in its own time zone, runs on a rented node, and lets it sleep again', async (cluster) => {
      await cluster.kubectl('get', 'cronjobs');
      // Far enough ahead for a sleep before it. Kathmandu is 5:45 ahead of UTC.
      const due = Math.ceil((Date.now() + 40_000) / 60_000) * 60_000;
      const wall = new Date(due + 345 * 60_000);
      const template = {
        spec: { restartPolicy: 'Never', containers: [{ name: 'job', image: IMAGE, command: ['true'] }] },
      };
      await cluster.apply({
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name: 'daily' },
        spec: {
          schedule: `${wall.getUTCMinutes()} ${wall.getUTCHours()} * * *`,
          timeZone: 'Asia/Kathmandu',
          jobTemplate: { spec: { template } },
        },
      });
      await cluster.untilStatus({ reason: 'asleep', wakeAt: new Date(due).toISOString() });
      await cluster.untilStatus(
        { reason: 'asleep', wakeAt: new Date(due + 86_400_000).toISOString() },
        240_000,
      );
      expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Released' } }]);
      expect((await cluster.get('jobs')).items).toMatchObject([{ status: { succeeded: 1 } }]);
    });
  });
}
