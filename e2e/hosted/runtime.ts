import { expect } from '@jest/globals';
import { homeNamespace } from '@ebbtide/sdk';
import type { Hosted } from '../support/hosted';
import { lane, topic } from '../support/lanes';
import { externalSecret, HAS_ESO, store, untilSynced } from '../support/secrets';
import { eventually } from '../support/shell';

export function runtimeScenarios(hosted: Hosted) {
  topic('the kubernetes runtime', () => {
    const it = lane(hosted, 'pods', '--sleep-after', 'never');
    const replicas = async ({ id }: { id: string }) =>
      Object.fromEntries(
        JSON.parse(
          await hosted.home('get', 'deployments', '-l', `ebbtide.dev/cluster-id=${id}`, '-o', 'json'),
        ).items.map(({ metadata, spec }: any) => [metadata.labels['ebbtide.dev/purpose'], spec.replicas]),
      );

    it('runs ESO beside the control plane from the first secret on, with no restart', async (cluster) => {
      const { instance } = await cluster.status();
      await store(cluster, 'db', { password: 'one' });
      await cluster.untilCondition('ExternalSecretsReady', { reason: HAS_ESO ? 'Ready' : 'OperatorFailing' });
      expect(await replicas(cluster)).toEqual({ 'control-plane': 1, 'external-secrets': 1 });
      expect(await cluster.status()).toMatchObject({ instance });
      if (!HAS_ESO) return;
      await cluster.apply(externalSecret('db', { dataFrom: [{ extract: { key: 'db' } }] }));
      await untilSynced(cluster, 'db', { password: 'one' });
    });

    it('follows a control plane whose pod is deleted', async (cluster) => {
      await cluster.kubectl('create', 'configmap', 'kept');
      const [{ metadata }] = await hosted.podsOf(cluster.id);
      await hosted.home('delete', 'pod', metadata.name);
      await eventually(() => cluster.get('configmap', 'kept'));
      expect((await cluster.untilStatus({ phase: 'Ready' })).instance!.id).not.toContain(metadata.uid);
      if (!HAS_ESO) return;
      await store(cluster, 'db', { password: 'two' });
      await untilSynced(cluster, 'db', { password: 'two' });
    });

    it("brings a storage restriction to the API server's files, and lifts it", async (cluster) => {
      const limit = (storageLimit: string | null) =>
        hosted.home(
          'patch',
          'clusters.ebbtide.dev',
          cluster.name,
          '--type=merge',
          '-p',
          JSON.stringify({ spec: { storageLimit } }),
        );
      const write = () => cluster.kubectl('create', 'configmap', 'more', '--dry-run=server');
      await limit('100Ki');
      await eventually(() => expect(write()).rejects.toThrow(/storage/i));
      await limit(null);
      await eventually(write);
    });

    it('keeps stored backups in the archive', async (cluster) => {
      await hosted.home(
        'patch',
        'clusters.ebbtide.dev',
        cluster.name,
        '--type=merge',
        '-p',
        '{"spec":{"backups":{"every":"1m"}}}',
      );
      await cluster.untilCondition('BackedUp', { status: 'True' });
      const [{ name }] = (await hosted.api.listBackups(cluster.name)) as any;
      const files = ['-o', `${hosted.dir}/stored.backup`, '--key-file', `${hosted.dir}/backup.key`];
      await hosted.ebb('cluster', 'backup', cluster.name, '--stored', name, ...files);
      expect(await hosted.placesOf(cluster.id)).toContain('backups');
    });

    it('scales both to zero in sleep, and tells why a pod does not come', async (cluster) => {
      await hosted.ebb('cluster', 'set', cluster.name, '--sleep-after', '1s');
      await cluster.untilAsleep();
      await eventually(async () =>
        expect(await replicas(cluster)).toEqual({ 'control-plane': 0, 'external-secrets': 0 }),
      );

      const policy = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'no-room' } };
      const matchConstraints = {
        objectSelector: { matchLabels: { 'ebbtide.dev/cluster-id': cluster.id } },
        resourceRules: [
          { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
        ],
      };
      await hosted.applyToHosting(
        {
          ...policy,
          kind: 'ValidatingAdmissionPolicy',
          spec: { matchConstraints, validations: [{ expression: 'false' }] },
        },
        {
          ...policy,
          kind: 'ValidatingAdmissionPolicyBinding',
          spec: { policyName: 'no-room', validationActions: ['Deny'] },
        },
      );
      const { spec } = JSON.parse(
        await hosted.home('get', 'deployment', `control-plane-${cluster.id}`, '-o', 'json'),
      );
      const metadata = { ...spec.template.metadata, name: 'probe', namespace: homeNamespace(hosted.account) };
      const probe = { apiVersion: 'v1', kind: 'Pod', metadata, spec: spec.template.spec };
      await eventually(() => expect(hosted.tryInHosting(probe)).rejects.toThrow('no-room'));
      const answer = cluster.kubectl('get', '--raw', '/api/v1/namespaces/default/configmaps/kept');
      await cluster
        .untilStatus({ phase: 'Initializing', message: 'The hosting cluster refuses its pod.' })
        .finally(() =>
          hosted.hosting('delete', 'validatingadmissionpolicybinding,validatingadmissionpolicy', 'no-room'),
        );
      expect(await answer).toContain('kept');
    });
  });
}
