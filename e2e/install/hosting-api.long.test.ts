import { join } from 'node:path';
import { ConfigMaps, Deployments, KubeClient, renderKubeconfig, Secrets } from '@ebbtide/controller-kit';
import type { ServiceName } from '@ebbtide/sdk';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { BareApiServer } from '../support/bare-api-server';
import { eventually, ROOT, sh } from '../support/shell';

const CHART = join(ROOT, 'charts/ebbtide');
const programs = await ensureStackPrograms();
const server = new BareApiServer();
const clients: KubeClient[] = [];
let admin: KubeClient;
let kubectl: (...args: string[]) => Promise<string>;

async function as(service: ServiceName): Promise<KubeClient> {
  const api = new KubeClient(await server.accessOf(`system:serviceaccount:system:ebbtide-${service}`));
  clients.push(api);
  return api;
}

beforeAll(async () => {
  admin = await server.start([
    '--authorization-mode=RBAC',
    '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
    // Without the cache, compacting etcd expires every older resource version at once.
    '--watch-cache=false',
  ]);
  clients.push(admin);
  const kubeconfig = server.file(renderKubeconfig('bare', admin.access));
  kubectl = (...args) => sh(programs.kubectl, ['--kubeconfig', kubeconfig, ...args]);
  for (const name of ['system', 'home', 'paged']) await kubectl('create', 'namespace', name);
  const rendered = await sh(programs.helm, [
    ...['template', 'any', CHART, '-n', 'system', '-f', join(CHART, 'ci/minimal-values.yaml')],
    ...['rbac', 'snapshots-only'].flatMap((name) => ['--show-only', `templates/${name}.yaml`]),
  ]);
  await kubectl('create', '-n', 'system', '-f', server.file(rendered));
});
afterAll(async () => {
  for (const api of clients) api.close();
  await server.stop();
});

describe("the chart's RBAC", () => {
  it.each<ServiceName>(['control-plane', 'secrets'])(
    'lets %s give a workload to a Cluster that has a new uid',
    async (service) => {
      await kubectl(
        ...['create', 'rolebinding', service, '-n', 'home', `--clusterrole=ebbtide-${service}-home`],
        `--serviceaccount=system:ebbtide-${service}`,
      );
      const api = await as(service);
      const labels = { service };
      const template = { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'a' }] } };
      const ownedBy = async (uid: string) => {
        const ownerReferences = [{ apiVersion: 'ebbtide.dev/v1alpha1', kind: 'Cluster', name: 'shop', uid }];
        const metadata = { namespace: 'home', name: service, ownerReferences };
        await api.apply(Secrets, { metadata }, 'ebbtide');
        const spec = { selector: { matchLabels: labels }, template };
        return (await api.apply(Deployments, { metadata, spec }, 'ebbtide')).metadata?.ownerReferences;
      };
      await eventually(() => ownedBy('old'));
      expect(await ownedBy('new')).toMatchObject([{ uid: 'new' }]);
    },
  );

  it("lets node-market write instance snapshots, and none of the chart's ConfigMaps", async () => {
    const api = await as('node-market');
    const nats = await admin.create(ConfigMaps, { metadata: { namespace: 'system', name: 'ebbtide-nats' } });
    await eventually(() => expect(api.replace(ConfigMaps, nats)).rejects.toThrow('instance snapshots'));
    await expect(api.delete(ConfigMaps, nats.metadata!)).rejects.toThrow('instance snapshots');

    const metadata = { namespace: 'system', name: `instances-${'f'.repeat(20)}` };
    const created = await api.create(ConfigMaps, { metadata });
    await api.replace(ConfigMaps, { ...created, data: { snapshot: '{}' } });
    await api.delete(ConfigMaps, metadata);
    expect(await admin.get(ConfigMaps, metadata)).toBeUndefined();
  });
});

describe('the client', () => {
  const namespace = 'paged';
  const add = (name: string) => admin.create(ConfigMaps, { metadata: { namespace, name } });

  /** Adds a ConfigMap, and drops the history before it. */
  async function compactAt(name: string): Promise<void> {
    const body = JSON.stringify({ revision: (await add(name)).metadata?.resourceVersion, physical: true });
    expect((await fetch(`${server.etcdUrl}/v3/kv/compaction`, { method: 'POST', body })).status).toBe(200);
  }

  it('lists one snapshot although etcd is compacted between two pages', async () => {
    for (let index = 0; index < 501; index++) await add(`b-${index}`);
    const api = new KubeClient(admin.access);
    clients.push(api);
    let calls = 0;
    api.call = async (...args) => (++calls === 2 && (await compactAt('a')), admin.call(...args));
    const { items } = await api.list(ConfigMaps, { namespace });
    expect([items.length, items[0]?.metadata?.name, calls]).toEqual([502, 'a', 4]);
  });

  it('gets a 410 within the stream of a watch whose resource version has expired', async () => {
    const { metadata } = await add('c');
    await add('d');
    await compactAt('e');
    const events = admin.watch(
      ConfigMaps,
      { namespace },
      metadata!.resourceVersion!,
      new AbortController().signal,
    );
    await expect(events.next()).rejects.toMatchObject({
      status: 410,
      message: expect.stringMatching(/^Watching/),
    });
  });

  it('does not bring a deleted object back by applying its status, or by an apply that names its uid', async () => {
    const metadata = { namespace, name: 'gone', uid: 'old' };
    await expect(admin.apply(Deployments, { metadata }, 'test', 'status')).rejects.toMatchObject({
      absent: true,
    });
    await expect(admin.apply(ConfigMaps, { metadata }, 'test')).rejects.toMatchObject({ status: 409 });
  });
});
