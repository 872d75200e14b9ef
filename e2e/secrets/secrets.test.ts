import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { pollUntil } from '@ebbtide/concurrency';
import { KubeClient, Secrets } from '@ebbtide/controller-kit';
import { StackVault } from '@ebbtide/local-stack';
import { certify, publicKeyOf } from '@ebbtide/pki';
import { commandLines } from '@ebbtide/processes';
import { listen } from '@ebbtide/sockets';
import { layoutOf } from '@ebbtide/vault';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { installerScenarios } from './installer';
import { storeScenarios } from './store';
import { pod, TestCluster } from '../support/cluster';
import {
  clientOf,
  ESO_NAMESPACE,
  esoPids,
  externalSecret,
  HAS_ESO,
  logIn,
  store,
  STORE,
  untilSynced,
  withEso,
} from '../support/secrets';
import { eventually, patient } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const vault = new StackVault(stack.folder);

storeScenarios(stack);
installerScenarios(stack);

describe('with a secret in use', () => {
  const MARK = `hush-${randomBytes(8).toString('hex')}`;
  const password = (value: string) => ({ password: `${MARK}-${value}` });
  /** A request delays the sleep by a quarter of this. */
  const AWAKE = '40s';
  let cluster: TestCluster;

  beforeAll(async () => {
    cluster = await TestCluster.create(stack, 'synced', '--hold', '0', '--sleep-after', AWAKE);
    await stack.ebb('secret', 'set', cluster.name, 'app/db', `password=${MARK}-first`);
    await cluster.untilCondition('ExternalSecretsReady', { reason: HAS_ESO ? 'Ready' : 'OperatorFailing' });
    await cluster.apply(
      externalSecret('db', {
        data: [{ secretKey: 'password', remoteRef: { key: 'app/db', property: 'password' } }],
      }),
    );
  });
  afterAll(() => cluster.delete().catch((error) => expect(String(error)).toContain('You have no cluster')));

  const sleep = async () => {
    await stack.api.updateCluster(cluster.name, { sleepAfter: '1s' });
    await cluster.untilAsleep();
    await stack.api.updateCluster(cluster.name, { sleepAfter: AWAKE });
  };

  withEso('a pod on a rented node reads the value, and then the new one', async () => {
    const container = { volumeMounts: [{ name: 'db', mountPath: '/db' }] };
    await cluster.apply(
      pod('reader', { container, spec: { volumes: [{ name: 'db', secret: { secretName: 'db' } }] } }),
    );
    await cluster.untilReady('reader');
    const read = () => cluster.kubectl('exec', 'reader', '--', 'cat', '/db/password');
    expect(await read()).toBe(`${MARK}-first`);
    await stack.ebb('secret', 'set', cluster.name, 'app/db', `password=${MARK}-second`);
    await untilSynced(cluster, 'db', password('second'));
    await eventually(async () => {
      // A change of the pod makes the kubelet look at its volumes before its minute is up.
      await cluster.kubectl('annotate', '--overwrite', 'pod/reader', `at=${Date.now()}`);
      expect(await read()).toBe(`${MARK}-second`);
    });
    await cluster.kubectl('delete', 'pod/reader', '--wait=false');
  });

  withEso('odd keys and values arrive byte for byte', async () => {
    const text = {
      'a.b': '12345678901234567890',
      'x/y.z': '007',
      lines: 'one\r\ntwo\n\n',
      wide: '\uFEFFgrüß 世界 🌊\u2028\0',
      json: '{"n": 1.0, "big": 12345678901234567890}',
      empty: '',
    };
    const binary = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    await store(cluster, 'odd/data/v1.0', { ...text, binary });
    const from = (secretKey: string, property: string, more = {}) => ({
      secretKey,
      remoteRef: { key: 'odd/data/v1.0', property, ...more },
    });
    const data = [
      ...Object.keys(text).map((key, index) => from(`k${index}`, key)),
      from('binary', 'binary', { decodingStrategy: 'Base64' }),
    ];
    await cluster.apply(externalSecret('odd', { data }));
    await untilSynced(cluster, 'odd', {
      ...Object.fromEntries(Object.values(text).map((value, index) => [`k${index}`, value])),
      binary,
    });
  });

  withEso('a write reaches a search, a ClusterExternalSecret, and one that waited for its path', async () => {
    const late = { dataFrom: [{ extract: { key: 'late' } }] };
    await store(cluster, 'team/a', { k: '1' });
    await cluster.apply(
      externalSecret('found', { dataFrom: [{ find: { path: 'team', name: { regexp: '.*' } } }] }),
      externalSecret('late', late),
      {
        apiVersion: 'external-secrets.io/v1',
        kind: 'ClusterExternalSecret',
        metadata: { name: 'everywhere' },
        spec: {
          namespaceSelectors: [{ matchLabels: { 'kubernetes.io/metadata.name': 'default' } }],
          externalSecretSpec: {
            refreshInterval: '24h',
            secretStoreRef: STORE,
            dataFrom: [{ extract: { key: 'team/a' } }],
          },
        },
      },
    );
    await untilSynced(cluster, 'everywhere', { k: '1' });
    await untilSynced(cluster, 'found', { team_a: '{"k":"1"}' });
    await Promise.all(['team/a', 'team/b', 'late'].map((path) => store(cluster, path, { k: '2' })));
    await untilSynced(cluster, 'everywhere', { k: '2' });
    await untilSynced(cluster, 'found', { team_a: '{"k":"2"}', team_b: '{"k":"2"}' });
    await untilSynced(cluster, 'late', { k: '2' });
  });

  withEso('a hundred syncs in a row all arrive', async () => {
    const api = new KubeClient(cluster.access);
    for (let round = 0; round < 100; round++) {
      await store(cluster, 'late', { k: `round-${round}` });
      const arrived = async () =>
        (await api.get(Secrets, { namespace: 'default', name: 'late' }))?.data?.['k'] ===
        btoa(`round-${round}`);
      expect([round, await pollUntil(arrived, { timeoutMs: 30_000 })]).toEqual([round, true]);
    }
    api.close();
  });

  withEso("a tenant's own store reaches no listener of the host, and ESO has none of its files", async () => {
    let connections = 0;
    const listener = createServer((socket) => (connections++, socket.destroy()));
    await listen(listener, { host: '127.0.0.1', port: 0 });
    const server = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
    const auth = { tokenSecretRef: { name: 'late', key: 'k' } };
    try {
      await cluster.apply({
        apiVersion: 'external-secrets.io/v1',
        kind: 'SecretStore',
        metadata: { name: 'theirs' },
        spec: { provider: { vault: { server, path: 'kv', auth } } },
      });
      await eventually(async () =>
        expect(await cluster.kubectl('events', '--for', 'secretstore/theirs')).toContain(
          'connection refused',
        ),
      );
    } finally {
      listener.close();
    }
    expect(connections).toBe(0);
    await cluster.kubectl('delete', 'secretstore/theirs');
    const [pid] = esoPids(cluster);
    expect(fs.readdirSync(`/proc/${pid}/root/files`).sort()).toEqual([
      'hosts',
      'kubeconfig',
      'pid',
      'roots.crt',
      'token',
    ]);
    expect(fs.existsSync(`/proc/${pid}/root${stack.dir}`)).toBe(false);
    expect(fs.readFileSync(`/proc/${pid}/environ`, 'utf8')).not.toContain('EBBTIDE_');
  });

  withEso(
    'the first sync after a wake has what was written in the sleep, although the certificate expired',
    async () => {
      await cluster.untilNoNodes();
      const { data } = await stack.hostingJson('secret', '-n', 'ebbtide-system', 'vault-client-ca');
      const { key } = await clientOf(cluster);
      const subject = {
        commonName: 'external-secrets',
        hosts: [layoutOf(cluster.id).client],
        usage: 'client' as const,
      };
      const cert = await certify(
        { cert: atob(data.cert), key: atob(data.key) },
        subject,
        publicKeyOf(key),
        -60_000,
      );
      await expect(logIn(cluster, { cert, key })).rejects.toThrow();
      await stack.whileStopped(['secrets'], async () => {
        await cluster.kubectl(
          'patch',
          'secret/ebbtide-vault-client',
          ...ESO_NAMESPACE,
          '-p',
          JSON.stringify({ stringData: { 'tls.crt': cert } }),
        );
        await cluster.kubectl('delete', 'events', '--all');
        await sleep();
      });
      await eventually(() => expect(esoPids(cluster)).toEqual([]));
      await store(cluster, 'app/db', password('third'));
      await untilSynced(cluster, 'db', password('third'));
      expect((await cluster.get('events', '--field-selector=type=Warning')).items).toEqual([]);
    },
  );

  it('a sealed vault is named in a condition, the cluster still wakes, and all resumes by itself', async () => {
    await sleep();
    await store(cluster, 'app/db', password('fourth'));
    await vault.client().call('PUT', 'sys/seal');
    try {
      await expect(store(cluster, 'app/db', password('refused'))).rejects.toThrow('The vault is sealed.');
      await cluster.get('namespaces');
      await cluster.untilCondition('VaultReady', {
        status: 'False',
        message: expect.stringContaining('sealed'),
      });
      await expect(
        stack.ebb(
          'cluster',
          'backup',
          cluster.name,
          '-o',
          `${stack.dir}/sealed`,
          '--key-file',
          `${stack.dir}/safe.key`,
        ),
      ).rejects.toThrow('sealed');
      if (HAS_ESO) {
        await cluster.kubectl(
          'wait',
          '--for=condition=Ready=false',
          'clustersecretstore/ebbtide',
          `--timeout=${patient(60)}s`,
        );
        await untilSynced(cluster, 'db', password('third'));
      }
    } finally {
      // The restarted vault is unsealed as it starts.
      process.kill(stack.folder.daemon('vault').pid()!, 'SIGKILL');
    }
    await cluster.untilCondition('VaultReady', { status: 'True' });
    expect(await stack.ebb('secret', 'get', cluster.name, 'app/db', 'password')).toBe(`${MARK}-fourth`);
    if (HAS_ESO) await untilSynced(cluster, 'db', password('fourth'));
  });

  withEso('a killed ESO is started again, and none outlives a killed service', async () => {
    process.kill(esoPids(cluster)[0]!, 'SIGKILL');
    await store(cluster, 'app/db', password('fifth'));
    await untilSynced(cluster, 'db', password('fifth'));
    const [before] = esoPids(cluster);
    await stack.restart('secrets');
    await store(cluster, 'app/db', password('sixth'));
    await untilSynced(cluster, 'db', password('sixth'));
    expect(esoPids(cluster)).toHaveLength(1);
    expect(esoPids(cluster)).not.toContain(before);
  });

  it('no value is in a log, an Event, a status or the arguments of a process', async () => {
    const logs = fs.globSync(
      `${stack.dir}/{logs/*,data/gateway/control-planes/*/*.log,data/gateway/audit/*/*}`,
    );
    const texts = [
      ...logs.map((file) => fs.readFileSync(file, 'utf8')),
      await cluster.kubectl('get', 'events,externalsecrets', '-A', '-o', 'json'),
      JSON.stringify([await cluster.status(), [...commandLines()]]),
    ];
    expect(logs).toContain(stack.folder.log('secrets'));
    expect(texts.filter((text) => text.includes(MARK) || text.includes(btoa(MARK).slice(0, 24)))).toEqual([]);
  });

  it('a slow vault is named in a condition, and a deletion waits for it', async () => {
    await stack.whileStopped(['vault'], async () => {
      await Promise.all([
        expect(stack.api.listSecrets(cluster.name)).rejects.toThrow('too slow'),
        cluster.untilCondition('VaultReady', {
          status: 'False',
          message: expect.stringContaining('too slow'),
        }),
      ]);
      if (HAS_ESO) await untilSynced(cluster, 'db', password('sixth'));
      await stack.api.deleteCluster(cluster.name);
      await cluster.untilCondition('VaultReady', {
        message: expect.stringContaining('deletion will finish'),
      });
    });
    await eventually(async () => expect(await cluster.hosted('clusters')).toEqual([]));
    expect(Object.keys((await vault.client().call<any>('GET', 'sys/mounts')).data)).not.toContain(
      `${layoutOf(cluster.id).mount}/`,
    );
  });
});
