import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { writeAtomically } from '@ebbtide/files';
import { StackVault } from '@ebbtide/local-stack';
import { createAuthority } from '@ebbtide/pki';
import { layoutOf, VaultClient } from '@ebbtide/vault';
import { expect } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { clientOf, ESO_NAMESPACE, esoPids, externalSecret, HAS_ESO, logIn, store } from '../support/secrets';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';

const CRD = 'crd/externalsecrets.external-secrets.io';
/** Without the real ESO, the stack has a program that ends at once. */
const INSTALLED = { reason: HAS_ESO ? 'Ready' : 'OperatorFailing' };

export function installerScenarios(stack: Stack) {
  const untilEso = (cluster: TestCluster, condition: object) =>
    cluster.untilCondition('ExternalSecretsReady', condition);
  const storeOf = async (cluster: TestCluster) =>
    (await cluster.get('clustersecretstore/ebbtide')).spec.provider.vault;

  topic('the installer', () => {
    const it = lane(stack, 'installed', '--sleep-after', 'never');

    it("leaves the tenant's own CRDs alone until it is told to take them over", async (cluster) => {
      const schema = { openAPIV3Schema: { type: 'object' } };
      await cluster.apply({
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: CRD.slice(4) },
        spec: {
          group: 'external-secrets.io',
          scope: 'Namespaced',
          names: { plural: 'externalsecrets', kind: 'ExternalSecret' },
          versions: [{ name: 'v1', served: true, storage: true, schema }],
        },
      });
      await store(cluster, 'app', { k: 'first' });
      await untilEso(cluster, { reason: 'ForeignInstallation' });
      expect((await cluster.get('crds')).items).toMatchObject([{ metadata: { generation: 1 } }]);

      await stack.ebb('cluster', 'set', cluster.name, '--external-secrets', 'on');
      await untilEso(cluster, INSTALLED);
      expect(await storeOf(cluster)).toMatchObject({ path: layoutOf(cluster.id).mount });
    });

    it("gives a certificate that reads the cluster's own secrets, and nothing of another's", async (cluster) => {
      // ESO is switched on explicitly, so this cluster has its mount and its ESO before any secret.
      const other = await TestCluster.create(stack, 'installed-beside', '--external-secrets', 'on');
      await other.untilCondition('VaultReady', { status: 'True' });
      await logIn(other, await clientOf(other));
      await store(other, 'app', { k: 'theirs' });
      const credential = await clientOf(cluster);
      const own = await logIn(cluster, credential);
      const [ours, theirs] = [layoutOf(cluster.id).mount, layoutOf(other.id).mount];
      expect((await own.read<any>(`${ours}/data/app`)).data.data).toEqual({ k: 'first' });
      await expect(own.read(`${theirs}/data/app`)).rejects.toMatchObject({ status: 403 });
      await expect(own.list(`${theirs}/metadata`)).rejects.toMatchObject({ status: 403 });
      await expect(own.call('POST', `${ours}/data/app`, { data: {} })).rejects.toMatchObject({ status: 403 });
      await expect(logIn(other, credential)).rejects.toMatchObject({
        said: expect.stringContaining('constraints'),
      });
      await stack.ebb('cluster', 'delete', other.name, '--wait');

      const token = stack.environmentOf('secrets')['EBBTIDE_VAULT_TOKEN'];
      const service = new VaultClient({
        url: new StackVault(stack.folder).url,
        ca: stack.record.ca.cert,
        token,
      });
      for (const path of ['sys/auth', 'sys/policies/acl/ebbtide', 'sys/storage/raft/configuration'])
        await expect(service.read(path)).rejects.toMatchObject({ status: 403 });
      for (const name of ['VAULT_TOKEN', 'STORE_PASSWORD', 'STORE_CA_KEY'])
        expect(stack.environmentOf('gateway')).not.toHaveProperty(`EBBTIDE_${name}`);
    });

    it('marks the ExternalSecrets that use a path when it is written, and no other', async (cluster) => {
      const reading = (name: string, key: string) =>
        externalSecret(name, { dataFrom: [{ extract: { key } }] });
      await store(cluster, 'other', { k: 'v' });
      await cluster.apply(reading('user', 'app'), reading('bystander', 'other'));
      const marks = async () =>
        (await cluster.get('externalsecrets', 'user', 'bystander')).items.map(({ metadata }: any) =>
          metadata.annotations['ebbtide.dev/secret-versions'].slice(0, 16),
        );
      const [user, bystander] = await eventually(marks);
      await store(cluster, 'app', { k: 'second' });
      await eventually(async () =>
        expect(await marks()).toEqual([expect.not.stringMatching(user), bystander]),
      );
    });

    it("repairs what the tenant changes or deletes, and publishes the vault's CA as it changes", async (cluster) => {
      const [before, { spec }] = [await storeOf(cluster), await cluster.get(CRD)];
      const replace = (object: string, path: string, value: unknown) =>
        cluster.kubectl(
          'patch',
          object,
          '--type=json',
          '-p',
          JSON.stringify([{ op: 'replace', path, value }]),
        );
      await replace(CRD, '/spec/versions/0/subresources', {});
      await replace('clustersecretstore/ebbtide', '/spec/provider', { fake: { data: [] } });
      await cluster.kubectl('delete', 'clusterrolebinding/ebbtide:external-secrets', '--wait=false');
      await cluster.kubectl('delete', 'secret/ebbtide-vault-client', ...ESO_NAMESPACE, '--wait=false');
      await eventually(async () =>
        expect([await storeOf(cluster), (await cluster.get(CRD)).spec]).toEqual([before, spec]),
      );
      await eventually(() => cluster.get('clusterrolebinding/ebbtide:external-secrets'));
      await logIn(cluster, await clientOf(cluster));
      const conditions = [{ namespaces: ['default'] }];
      const added = JSON.stringify({ spec: { controller: 'mine', conditions } });
      await cluster.kubectl('patch', 'clustersecretstore/ebbtide', '--type=merge', '-p', added);
      await eventually(async () =>
        expect((await cluster.get('clustersecretstore/ebbtide')).spec).toEqual({
          provider: { vault: before },
          conditions,
        }),
      );

      const file = stack.environmentOf('secrets')['EBBTIDE_VAULT_CA_CERT']!;
      const both = readFileSync(file, 'utf8') + (await createAuthority('next')).cert;
      writeAtomically(file, both);
      await eventually(async () =>
        expect((await cluster.get('configmap/ebbtide-vault-ca', ...ESO_NAMESPACE)).data).toEqual({
          'ca.crt': both,
        }),
      );
    });

    it('reissues the certificate under the same key at a start, and applies no CRD again', async (cluster) => {
      const before = await clientOf(cluster);
      await stack.ebb('cluster', 'down', cluster.name, '--wait');
      await untilEso(cluster, { reason: 'ClusterNotRunning' });
      await eventually(() => expect(esoPids(cluster)).toEqual([]));
      await stack.ebb('cluster', 'up', cluster.name, '--wait');
      await untilEso(cluster, INSTALLED);
      const after = await clientOf(cluster);
      expect(after.key).toBe(before.key);
      expect(new X509Certificate(after.cert).validToDate > new X509Certificate(before.cert).validToDate).toBe(
        true,
      );
      const requests = (await cluster.kubectl('get', '--raw', '/metrics')).match(
        /^apiserver_request_total.*"customresourcedefinitions".*/gm,
      )!;
      expect(requests.filter((line) => /verb="(APPLY|PATCH)"/.test(line))).toEqual([]);
    });

    it("is switched off, and leaves the CRDs and the tenant's objects", async (cluster) => {
      await stack.ebb('cluster', 'set', cluster.name, '--external-secrets', 'off');
      await untilEso(cluster, { reason: 'SwitchedOff' });
      await eventually(() => expect(esoPids(cluster)).toEqual([]));
      const ours = [
        'clustersecretstores,clusterroles,clusterrolebindings,secrets',
        '-A',
        '-l',
        'ebbtide.dev/purpose',
      ];
      expect((await cluster.get(...ours)).items).toEqual([]);
      expect((await cluster.get('externalsecrets')).items).toHaveLength(2);
    });
  });
}
