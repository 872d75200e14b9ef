import { existsSync, readFileSync } from 'node:fs';

import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { ConfigMaps, KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';

import { etcdAdmin } from '@ebbtide/local-stack';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';
import { etcdRange } from '../support/etcd';

const stack = await Stack.open();
let a: TestCluster;
let b: TestCluster;

const planeFile = (cluster: TestCluster, name: string) =>
  join(stack.folder.data('gateway/control-planes'), cluster.id, name);
const pathOf = (cluster: TestCluster) => new URL(cluster.access.server).pathname;

beforeAll(async () => {
  [a, b] = await Promise.all([TestCluster.create(stack, 'one'), TestCluster.create(stack, 'two')]);
  await a.kubectl('create', 'secret', 'generic', 'plans', '--from-literal=text=only-for-one');
});
afterAll(() => Promise.all([a.delete(), b.delete()]));

describe('two clusters at once', () => {
  it('keep their objects apart', async () => {
    expect((await a.get('secrets')).items).toHaveLength(1);
    expect((await b.get('secrets')).items).toEqual([]);
  });

  it("open to neither's kubeconfig but their own", async () => {
    for (const [own, other] of [
      [a, b],
      [b, a],
    ] as const) {
      const { code, stderr } = await own.startKubectl(['--server', other.access.server, 'get', 'secrets'])
        .done;
      expect([code, stderr]).toEqual([1, expect.stringContaining('You must be logged in')]);
    }
  });

  it('answer a stranger as a cluster that does not exist would', async () => {
    const ask = (path: string) => stack.http('GET', `${path}/api`, { token: a.access.token });
    expect((await ask(pathOf(a))).status).toBe(200);
    expect(await ask(pathOf(b))).toEqual({ ...(await ask(`${pathOf(b)}-absent`)), status: 401 });
  });

  it("take a service account's token only where it was issued", async () => {
    const token = (await a.kubectl('create', 'token', 'default')).trim();
    const statuses = await Promise.all(
      [pathOf(a), '', pathOf(b)].map(
        async (path) => (await stack.http('GET', `${path}/api`, { token })).status,
      ),
    );
    expect(statuses).toEqual([200, 200, 401]);
    expect(
      (
        await stack.http('GET', '/api/v1/secrets', {
          token,
          headers: { 'x-remote-user': 'admin', 'x-remote-group': 'system:masters' },
        })
      ).status,
    ).toBe(403);
  });

  it("take no account token at the front, and no cluster's token at the API", async () => {
    expect((await stack.http('GET', `${pathOf(a)}/api`)).status).toBe(401);
    expect((await stack.http('GET', '/v1/clusters', { token: a.access.token })).status).toBe(401);
  });

  it('lose no write while the etcd users of others come and go', async () => {
    const etcd = await etcdAdmin(stack.record);
    const hosting = new KubeClient(loadKubeconfig(stack.env['EBB_HOST_KUBECONFIG']!));
    const maps = Array.from({ length: 100 }, (_, index) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace: 'default', name: `map-${index}` },
    }));
    let writing = true;
    const asService = async () => {
      for (const map of maps) await hosting.create(ConfigMaps, map as any);
    };
    const writes = Promise.allSettled([b.apply(...maps), asService()]).finally(() => (writing = false));
    const churn = async () => {
      for (let round = 0; writing && round < 500; round++) {
        await etcd.confine('passing', '/passing');
        await etcd.erase('passing', '/passing');
        // kubectl gives up after ten refusals in a row, which only changes without any pause could cause.
        await sleep(100);
      }
    };
    await churn();
    expect(await writes).toMatchObject([{ status: 'fulfilled' }, { status: 'fulfilled' }]);
    expect(
      (await b.get('configmaps')).items.filter(({ metadata }: any) => metadata.name.startsWith('map-')),
    ).toHaveLength(100);
    hosting.close();
  });

  it('have their own keys', () => {
    for (const name of ['ca.crt', 'service-account.key', 'encryption.json']) {
      expect(readFileSync(planeFile(a, name), 'utf8')).not.toBe(readFileSync(planeFile(b, name), 'utf8'));
    }
  });

  it('have etcd users that read only their own prefix, where Secrets are sealed', async () => {
    const asA = (prefix: string) => etcdRange(stack, dirname(planeFile(a, 'etcd.crt')), prefix);
    const own = await asA(`/tenants/${a.id}/secrets/`);
    expect(own.data).toContain('k8s:enc:secretbox:v1');
    expect(own.data).not.toContain('only-for-one');
    for (const prefix of [`/tenants/${b.id}/`, '/hosting/', '/'])
      expect(await asA(prefix)).toEqual({ error: 'etcdserver: permission denied', data: '' });
  });
});

describe('a tenant who is admin', () => {
  it("has no controller that would delete a hostPath volume's files on the gateway's host", async () => {
    const log = () => readFileSync(planeFile(b, 'kube-controller-manager.log'), 'utf8');
    await eventually(() => expect(log()).toMatch(/is disabled.*persistentvolume-binder-controller/));
  });

  it('is not locked out by deleting the ServiceAccount of its own grant', async () => {
    const account = `ebbtide-grant-owner-${(await stack.api.getCluster(b.name)).spec.grants[0]!.id}`;
    await b.kubectl('delete', 'serviceaccount', '-n', 'kube-system', account, '--wait=false');
    await eventually(async () =>
      expect((await b.get('serviceaccount', '-n', 'kube-system', account)).kind).toBe('ServiceAccount'),
    );
  });
});

describe('deleting a cluster', () => {
  it('removes its processes, data and keys, and a new cluster of that name inherits nothing', async () => {
    const old = a;
    const etcd = await etcdAdmin(stack.record);
    const [pid] = readFileSync(planeFile(old, 'kube-apiserver.pid'), 'utf8').split(' ');
    expect(await etcd.countKeys(`/tenants/${old.id}`)).toBeGreaterThan(100);
    await old.delete();
    expect([existsSync(`/proc/${pid}`), existsSync(planeFile(old, ''))]).toEqual([false, false]);
    expect(await etcd.countKeys(`/tenants/${old.id}`)).toBe(0);
    await eventually(async () =>
      expect(await stack.hosting('get', 'secrets,configmaps', '-A', '-o', 'name')).not.toContain(old.id),
    );

    a = await TestCluster.create(stack, 'one');
    expect((await a.get('secrets')).items).toEqual([]);
    await expect(old.kubectl('get', 'secrets')).rejects.toThrow('You must be logged in');
  });
});
