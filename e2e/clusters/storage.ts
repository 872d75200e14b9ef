import { expect } from '@jest/globals';
import { etcdAdmin } from '@ebbtide/local-stack';
import { deployment, pod, type TestCluster } from '../support/cluster';
import { etcdRange } from '../support/etcd';
import { lane, topic } from '../support/lanes';
import { eventually, patient } from '../support/shell';
import type { Stack } from '../support/stack';

const LIMIT = 3 * 2 ** 20;
const REFUSAL = /stores [\d.]+ MiB, and its storage limit is 3 MiB\. Delete objects/;

function configMap(name: string, metadata = {}, bytes = 1) {
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, ...metadata },
    data: { x: 'x'.repeat(bytes) },
  };
}

async function create(cluster: TestCluster, ...items: object[]) {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  expect(await cluster.startKubectl(['create', '-f', '-'], { input }).done).toMatchObject({ code: 0 });
}

export function storageScenarios(stack: Stack) {
  topic('a cluster with a storage limit', () => {
    const it = lane(stack, 'storage', '--hold', '10m', '--max-nodes', '1');
    const read = (cluster: TestCluster) => stack.api.getCluster(cluster.name);
    const limited = async (cluster: TestCluster) =>
      (await read(cluster)).status.conditions?.find(({ type }) => type === 'StorageLimited');
    /** Writes past the API server, as if through what a restriction spares. */
    const fill = async ({ id }: TestCluster, mebibytes: number, value = Buffer.alloc(2 ** 20)) =>
      (await etcdAdmin(stack.record)).data.write(
        Array.from({ length: mebibytes }, (_, i) => ({
          key: Buffer.from(`/tenants/${id}/filler/${i}`),
          value,
        })),
      );
    const write = (cluster: TestCluster, ...flags: string[]) =>
      cluster.kubectl('create', 'configmap', 'more', ...flags);

    const setLimit = async (cluster: TestCluster, storageLimit: string) => {
      const { namespace, name } = (await read(cluster)).metadata;
      const patch = JSON.stringify({ spec: { storageLimit } });
      await stack.hosting(
        'patch',
        'clusters.ebbtide.dev',
        '-n',
        namespace,
        name,
        '--type=merge',
        '-p',
        patch,
      );
    };

    it('is measured, and is told why it cannot write once it is over', async (cluster) => {
      await setLimit(cluster, '3Mi');
      await create(
        cluster,
        { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'bulk' } },
        configMap('held', { finalizers: ['example.com/hold'] }),
        deployment('app', 1),
        pod('spare'),
      );
      await cluster.kubectl(
        'create',
        'clusterrolebinding',
        'pods',
        '--clusterrole=cluster-admin',
        '--serviceaccount=default:default',
      );
      await cluster.untilServing();
      await cluster.untilReady('spare');
      await eventually(async () => expect((await read(cluster)).status.storage?.limit).toBe(LIMIT));
      expect(await limited(cluster)).toBeUndefined();

      // Only the last of them takes it over.
      const large = [700_000, 700_000, 700_000, 1_000_000];
      await create(
        cluster,
        ...large.map((bytes, i) => configMap(`large-${i}`, { namespace: 'bulk' }, bytes)),
      );
      await eventually(async () => expect(await limited(cluster)).toMatchObject({ reason: 'OverLimit' }));
      await eventually(() => expect(write(cluster, '--dry-run=server')).rejects.toThrow(REFUSAL));
      await expect(cluster.kubectl('label', 'configmap/held', 'a=b')).rejects.toThrow(REFUSAL);

      const folder = stack.folder.data('gateway/control-planes', cluster.id);
      const { data } = await etcdRange(stack, folder, `/tenants/${cluster.id}/`);
      expect((await read(cluster)).status.storage!.bytes / data.length).toBeCloseTo(1, 1);
    });

    it("refuses a pod's own writes, a controller's, and those under a borrowed name", async (cluster) => {
      const script = `wget -O- --header "Authorization: Bearer $(cat /var/run/secrets/kubernetes.io/serviceaccount/token)" \
        --header "Content-Type: application/json" --post-data '${JSON.stringify(configMap('more'))}' \
        https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/default/configmaps`;
      await expect(cluster.kubectl('exec', 'spare', '--', 'sh', '-c', script)).rejects.toThrow(
        '403 Forbidden',
      );
      await Promise.all(
        [
          ['--as=anyone', '--as-group=system:masters'],
          ['--as=system:node:storage-node1', '--as-group=system:nodes'],
          ['--as=system:kube-controller-manager'],
          ['--as=system:serviceaccount:default:default'],
        ].map((flags) => expect(write(cluster, ...flags)).rejects.toThrow(REFUSAL)),
      );
      // From 1.36, the API server asks its authorizers about these verbs too.
      const can = async (verb: string, resource: string) =>
        (await cluster.startKubectl(['auth', 'can-i', `impersonate:${verb}`, resource]).done).stdout;
      expect(await can('user-info', 'users/system:kube-controller-manager')).toMatch(/^no/);
      expect(await can('arbitrary-node', 'nodes/storage-node1')).toMatch(/^no/);
      expect(await can('user-info', 'users/anyone')).toMatch(/^yes/);

      await cluster.kubectl('scale', 'deployment/app', '--replicas=3');
      await eventually(async () =>
        expect((await cluster.get('deployment/app')).status.conditions).toContainEqual(
          expect.objectContaining({ type: 'ReplicaFailure', message: expect.stringMatching(REFUSAL) }),
        ),
      );
      expect((await cluster.get('pods', '-l', 'app=app')).items).toHaveLength(1);
    });

    it('still reads, scales down, deletes and keeps its node, and writes again with room', async (cluster) => {
      const since = Date.parse((await limited(cluster))!.lastTransitionTime) + 1_000;
      await Promise.all([
        cluster
          .kubectl('logs', 'spare')
          .then(() => cluster.kubectl('delete', 'pod/spare', `--timeout=${patient(60)}s`)),
        cluster.kubectl('create', 'token', 'default'),
        cluster.kubectl('auth', 'can-i', 'get', 'pods'),
        cluster.kubectl('scale', 'deployment/app', '--replicas=0'),
        cluster.kubectl('delete', 'configmap/held', '--wait=false'),
      ]);
      await cluster.kubectl('patch', 'configmap/held', '-p', '{"metadata":{"finalizers":null}}');
      await eventually(async () => expect((await cluster.get('pods')).items).toEqual([]));
      await cluster.kubectl('delete', 'deployment/app', '--cascade=foreground', `--timeout=${patient(60)}s`);
      await eventually(async () => {
        const { spec } = await cluster.get('lease/storage-node1', '-n', 'kube-node-lease');
        expect(Date.parse(spec.renewTime)).toBeGreaterThan(since);
      });
      // The hosting cluster is on the same etcd.
      await stack.hosting('create', 'configmap', `beside-${cluster.id}`, '-n', 'default');
      await expect(write(cluster)).rejects.toThrow(REFUSAL);

      await cluster.kubectl('delete', 'namespace/bulk', '--wait=false');
      await eventually(() => write(cluster));
      await eventually(async () => expect(await limited(cluster)).toBeUndefined());
      expect((await read(cluster)).status.storage!.bytes).toBeLessThan(LIMIT);
    });

    it('counts what was written just before it was switched off, and starts restricted', async (cluster) => {
      await stack.ebb('cluster', 'down', cluster.name, '--wait');
      await stack.api.updateCluster(cluster.name, { running: true });
      await cluster.untilStatus({ phase: 'Ready' });

      await fill(cluster, 4);
      await stack.ebb('cluster', 'down', cluster.name, '--wait');
      await cluster.untilCondition('StorageLimited', { reason: 'OverLimit' });
      await stack.api.updateCluster(cluster.name, { running: true });
      await expect(write(cluster, '--dry-run=server')).rejects.toThrow(REFUSAL);
    });

    it('is held tighter the more it gets past the cap, and can always be read', async (cluster) => {
      const refuses = (...args: string[]) =>
        eventually(() =>
          expect(cluster.kubectl(...args, '--dry-run=server')).rejects.toThrow('storage limit'),
        );
      await setLimit(cluster, '1Gi');
      await eventually(() =>
        cluster.apply(deployment('idle', 0), configMap('held', { finalizers: ['a.b/c'] })),
      );
      await setLimit(cluster, '3Mi');

      await fill(cluster, 68);
      await cluster.untilCondition('StorageLimited', { reason: 'FarOverLimit' });
      await refuses('scale', 'deployment/idle', '--replicas=1');
      await cluster.kubectl('delete', 'configmap/held', '--wait=false');
      await cluster.kubectl('patch', 'configmap/held', '-p', '{"metadata":{"finalizers":null}}');

      // With the first, well over the 128 that freeze it: the count drains meanwhile.
      await fill(cluster, 92);
      await cluster.untilCondition('StorageLimited', { reason: 'Frozen' });
      await refuses('delete', 'deployment/idle');
      expect((await cluster.get('deployments')).items).toHaveLength(1);
    });
  });
}
