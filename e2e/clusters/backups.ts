import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect } from '@jest/globals';
import { decrypt, encrypt, pack, readKeyFile, recipientOf, unpack, type Entry } from '@ebbtide/backup';
import { etcdAdmin } from '@ebbtide/local-stack';
import { deployment, TestCluster } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { eventually, patient, ROOT } from '../support/shell';
import type { Stack } from '../support/stack';

const BINARY = randomBytes(900_000).toString('base64');
const WIDGETS = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { plural: 'widgets', kind: 'Widget' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

export function backupScenarios(stack: Stack) {
  topic('backups', () => {
    const step = lane(stack, 'saved', '--max-nodes', '2', '--backup-every', '24h');
    const home = join(stack.dir, 'backups');
    const [file, keyFile] = [join(home, 'saved.backup'), join(home, 'ebbtide/backup.key')];
    const ebb = (...args: string[]) => stack.tryEbb(['cluster', ...args], { XDG_CONFIG_HOME: home });
    const refusal = (cause: RegExp) => ({ code: 1, stdout: '', stderr: expect.stringMatching(cause) });
    const names = async () => (await stack.api.listClusters()).map(({ metadata }) => metadata.name);
    const keysOf = async (id: string) =>
      (await stack.hostingJson('secrets', '-A', `--field-selector=metadata.name=cluster-${id}-keys`)).items;
    const storedKeys = async (id: string) => (await etcdAdmin(stack.record)).countKeys(`/tenants/${id}`);

    async function entriesOf(path: string) {
      const entries: Entry[] = [];
      for await (const entry of unpack(
        'cluster',
        decrypt(fs.createReadStream(path), await readKeyFile(keyFile)),
      ))
        entries.push(entry);
      return entries;
    }

    step("restores under another name, with a new CA and none of the original's nodes", async (cluster) => {
      fs.mkdirSync(home);
      await cluster.apply(deployment('app', 1), WIDGETS);
      await cluster.kubectl('wait', '--for=condition=Established', 'crd/widgets.example.com');
      const items = [
        { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'pin' }, stringData: { pin: 'sesame' } },
        { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'one' }, spec: { teeth: 7 } },
        ...['a', 'b', 'c', 'd', 'e', 'f'].map((name) => ({
          apiVersion: 'v1',
          kind: 'ConfigMap',
          metadata: { name: `blob-${name}` },
          binaryData: { blob: BINARY },
        })),
      ];
      const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
      expect(await cluster.startKubectl(['create', '-f', '-'], { input }).done).toMatchObject({ code: 0 });
      await cluster.kubectl('rollout', 'status', 'deployment/app', `--timeout=${patient(120)}s`);
      const guests = await cluster.guests();

      expect(await ebb('backup', 'saved', '-o', file)).toEqual({
        code: 0,
        stdout: '',
        stderr: expect.stringContaining(`Made the key ${keyFile}. Keep a copy`),
      });
      expect([file, keyFile].map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);
      const [manifest, ...data] = await entriesOf(file);
      const carried = JSON.parse(String(manifest!.value)).keys;
      expect(carried).toEqual({
        secretboxKey: expect.any(String),
        tokenVerifiers: [await cluster.file('service-account.pub')],
      });
      expect(
        data.map(({ name }) => String(name)).filter((key) => /saved-node|^(pods|events)\//.test(key)),
      ).toEqual([]);

      expect(await ebb('restore', 'saved-copy', '-f', file, '--wait')).toMatchObject({ code: 0 });
      const copy = await TestCluster.open(stack, 'saved-copy');
      for (const each of [cluster, copy])
        expect(await each.file('encryption.json')).not.toContain(carried.secretboxKey);
      expect(await copy.file('service-account.key')).not.toBe(await cluster.file('service-account.key'));
      expect((await copy.get('secret', 'pin')).data).toEqual({ pin: btoa('sesame') });
      expect((await copy.get('widget', 'one')).spec).toEqual({ teeth: 7 });
      expect((await copy.get('configmap', 'blob-f')).binaryData.blob === BINARY).toBe(true);
      const { metadata, spec } = await stack.api.getCluster('saved-copy');
      expect([spec.scaling, spec.backups, metadata.finalizers]).toEqual([
        { maxNodes: 2 },
        { every: '24h' },
        ['ebbtide.dev/teardown'],
      ]);
      const [[before], [after]] = await Promise.all([keysOf(cluster.id), keysOf(copy.id)]);
      expect(after.data.caCert).not.toBe(before.data.caCert);
      await eventually(async () =>
        expect((await copy.get('pods')).items).toMatchObject([
          { spec: { nodeName: 'saved-copy-node1' }, status: { phase: 'Running' } },
        ]),
      );
      expect((await copy.get('nodes')).items).toHaveLength(1);
      await copy.delete();
      expect(await cluster.guests()).toEqual(guests);
    });

    step('restores a file of format 1, as it was first written', async () => {
      const content = fs.createReadStream(join(ROOT, 'e2e/fixtures/cluster-backup-1.gz'));
      const old = join(stack.dir, 'old.backup');
      fs.writeFileSync(old, await buffer(encrypt(content, await recipientOf(await readKeyFile(keyFile)))));
      expect(await ebb('restore', 'saved-old', '-f', old, '--wait')).toMatchObject({ code: 0 });
      const copy = await TestCluster.open(stack, 'saved-old');
      expect((await copy.get('secret', 'pin')).data).toEqual({ pin: btoa('sesame') });
      expect((await copy.get('configmap', 'tide')).data).toEqual({ low: '04:10' });
      expect((await copy.get('widget', 'one')).spec).toEqual({ teeth: 7 });
      expect((await copy.get('deployment', 'app')).spec.replicas).toBe(0);
      expect(await stack.ebb('secret', 'get', 'saved-old', 'db/main', 'password')).toBe('hunter2');
      expect((await stack.api.getCluster('saved-old')).spec.scaling).toEqual({ maxNodes: 3 });
      await copy.delete();
    });

    step('refuses a bad backup, and changes nothing', async (cluster) => {
      const whole = fs.readFileSync(file);
      const [manifest, ...data] = await entriesOf(file);
      const recipient = await recipientOf(await readKeyFile(keyFile));
      const withSettings = (settings: object) => {
        const value = Buffer.from(JSON.stringify({ ...JSON.parse(String(manifest!.value)), settings }));
        return buffer(encrypt(pack('cluster', [{ ...manifest!, value }, data[0]!]), recipient));
      };
      const bad: [Buffer, RegExp][] = [
        [whole.subarray(0, -1), /truncated or was altered/],
        [await withSettings({ version: '1.99' }), /1\.99/],
        [await withSettings({ storageLimit: '1Ti' }), /storageLimit is not a known field/],
      ];
      for (const [bytes, cause] of bad) {
        fs.writeFileSync(join(home, 'bad'), bytes);
        expect(await ebb('restore', 'saved-bad', '-f', join(home, 'bad'))).toEqual(refusal(cause));
      }
      async function* cutShort() {
        yield (await buffer(pack('cluster', [manifest!, ...data]))).subarray(0, -4);
      }
      await expect(stack.api.restore('saved-bad', cutShort())).rejects.toThrow(/The backup is damaged/);
      expect(await names()).not.toContain('saved-bad');
      expect(await ebb('restore', 'saved', '-f', file)).toEqual(
        refusal(/already have a cluster named saved/),
      );
      expect((await stack.api.getCluster('saved')).spec.id).toBe(cluster.id);

      const absent = '20200101T000000000Z-upgrade';
      expect(await ebb('backup', 'saved', '--stored', absent, '-o', file)).toEqual(
        refusal(/no stored backup/),
      );
      expect(await ebb('backup', 'saved', '-o', keyFile)).toEqual(refusal(/must not name the key file/));
      expect(fs.readFileSync(file).equals(whole)).toBe(true);
      expect(fs.readdirSync(home).sort()).toEqual(['bad', 'ebbtide', 'saved.backup']);
    });

    step('removes what a killed gateway left of a restore', async () => {
      const { apiVersion, kind, metadata, spec } = await stack.api.getCluster('saved');
      const id = randomBytes(10).toString('hex');
      await (await etcdAdmin(stack.record)).data.put(`/tenants/${id}/half`, 'written');
      const left = {
        namespace: metadata.namespace,
        name: 'saved-half',
        finalizers: ['ebbtide.dev/teardown', 'ebbtide.dev/restore'],
        annotations: { 'ebbtide.dev/restoring-at': new Date(Date.now() - 19_000).toISOString() },
      };
      await stack.applyToHosting(
        {
          apiVersion: 'v1',
          kind: 'Secret',
          metadata: { namespace: left.namespace, name: `cluster-${id}-keys` },
        },
        { apiVersion, kind, metadata: left, spec: { ...spec, id, restoring: true } },
      );
      await eventually(async () => expect(await names()).not.toContain('saved-half'));
      expect([await storedKeys(id), await keysOf(id)]).toEqual([0, []]);
    });

    step('stores a backup on schedule, exports it, and erases it with the cluster', async (cluster) => {
      // Only the operator can ask for less than a minute.
      const { namespace } = (await stack.api.getCluster('saved')).metadata;
      const patch = '{"spec":{"backups":{"every":"1s"}}}';
      await stack.hosting('patch', 'clusters', '-n', namespace, 'saved', '--type=merge', '-p', patch);
      await eventually(async () =>
        expect((await stack.api.getCluster('saved')).status.conditions).toContainEqual(
          expect.objectContaining({ type: 'BackedUp', status: 'True' }),
        ),
      );
      const [stored] = await stack.ebbJson('cluster', 'backups', 'saved');
      expect(await ebb('backup', 'saved', '--stored', stored.name, '-o', file)).toMatchObject({ code: 0 });
      expect((await entriesOf(file)).map(({ name }) => String(name))).toContain('namespaces/default');
      const shelf = stack.folder.data('gateway/backups', cluster.id);
      await expect(entriesOf(join(shelf, `${stored.name}.age`))).rejects.toThrow(/another key/);
      await cluster.delete();
      expect(fs.existsSync(shelf)).toBe(false);
    });
  });
}
