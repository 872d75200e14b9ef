import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { ANNOTATIONS, SERVICES } from '@ebbtide/sdk';
import { NAMESPACE } from '@ebbtide/testbed';
import { pod, TestCluster } from '../support/cluster';
import { CHART, type Hosted } from '../support/hosted';
import { store } from '../support/secrets';
import { eventually, patient } from '../support/shell';
import { Writer } from '../support/writer';

const LONG_MS = patient(600_000);

/** Each scenario leaves the installation as the next expects it. */
export function availabilityScenarios(hosted: Hosted) {
  let cluster: TestCluster<Hosted>;
  const logs = () => cluster.kubectl('logs', 'app');
  const keys = async () =>
    (await hosted.hostingJson('secrets', '-n', NAMESPACE, '-l', 'ebbtide.dev/purpose')).items.map(
      ({ data }: any) => data,
    );

  it('runs a pod on a rented node, under one trace id from the pending pod to Ready', async () => {
    const logsOf = SERVICES.map((name) => hosted.followLog(name));
    cluster = await TestCluster.create(hosted, 'busy', '--hold', '0', '--sleep-after', '5s');
    await cluster.apply(pod('app', { script: 'echo hello' }));
    await cluster.untilReady('app');
    expect(await logs()).toBe('hello\n');

    const trace = (await cluster.lastClaim()).metadata.annotations![ANNOTATIONS.trace]!;
    const lines = (await Promise.all(logsOf.map((read) => read()))).join('\n').split('\n');
    const told = lines.filter((line) => line.includes(trace)).map((line) => JSON.parse(line));
    expect(told.map(({ service, msg, step }) => `${service}: ${step ?? msg}`)).toEqual(
      expect.arrayContaining([
        'scaler: Nodes were asked for',
        'node-market: rfp',
        'gateway: A guest joined',
        'cloud-controller: A Node was given its identity',
        'node-market: ready',
      ]),
    );
  });

  it('reaches the node through either gateway, whichever holds its tunnel', async () => {
    const { metadata } = await cluster.lastClaim();
    const gateways = await hosted.pods('gateway');
    expect(gateways.map(({ status }) => `https://${status.podIP}:8445`)).toContain(
      metadata.annotations![ANNOTATIONS.tunnel],
    );
    const [ca, cert, key] = await Promise.all(
      ['egress-ca.crt', 'egress.crt', 'egress.key'].map((name) => cluster.file(name)),
    );
    const options = {
      host: '127.0.0.1',
      port: 8445,
      servername: `ebbtide-egress.${NAMESPACE}.svc`,
      ca,
      cert,
      key,
    };
    // As the API server would. That the kubelet wants TLS shows that it was reached.
    const dial = `import tls from 'node:tls';
      const socket = tls.connect(${JSON.stringify(options)});
      socket.write('CONNECT ${metadata.name}:10250 HTTP/1.1\\r\\n\\r\\n');
      socket.once('data', () => socket.write('GET /healthz HTTP/1.0\\r\\n\\r\\n')).pipe(process.stdout);`;
    for (const gateway of gateways)
      expect(await hosted.inPod(gateway.metadata.name, dial)).toContain('HTTP request to an HTTPS server');
  });

  it('tells the node where STUN is, which is not at the address of the tunnel', async () => {
    const { spec } = await hosted.hostingJson('service', '-n', NAMESPACE, 'ebbtide');
    expect(spec.ports.filter(({ protocol }: any) => protocol !== 'TCP')).toEqual([]);
    await eventually(async () =>
      expect((await cluster.lastClaim()).metadata.annotations![ANNOTATIONS.wireguard]).toContain('"outer"'),
    );
  });

  it('has every metric that its alerts and dashboard name, and none with a label that names a tenant', async () => {
    const scrape = async (name: string) => (await hosted.ops(await hosted.leader(name), '/metrics')).body;
    const metrics = (
      await Promise.all(['gateway', 'control-plane', 'node-market', 'cloud-controller'].map(scrape))
    ).join('');
    const queries = ['monitoring/alerts.yaml', 'generated/dashboard.json'].map((file) =>
      readFileSync(join(CHART, file), 'utf8'),
    );
    for (const name of new Set(queries.join().match(/ebbtide_\w+/g)))
      expect(metrics).toContain(`# TYPE ${name.replace(/_(bucket|count)$/, '')} `);
    const etcd = `console.log(await (await fetch('http://ebbtide-etcd-peers.${NAMESPACE}.svc:2381/metrics')).text())`;
    const ofEtcd = await hosted.inPod(await hosted.leader('scaler'), etcd);
    for (const name of queries.join().match(/\betcd_\w+/g)!) expect(ofEtcd).toContain(`# TYPE ${name} `);
    expect(metrics).toMatch(/^ebbtide_claims\{phase="Running",.*\} 1$/m);
    for (const tenants of [cluster.id, cluster.name, hosted.account]) expect(metrics).not.toContain(tenants);
  });

  it(
    'loses no node, doubles no guest and keeps every acknowledged write, while its pods are deleted and it is upgraded',
    async () => {
      const [node] = (await cluster.get('nodes')).items;
      const [keysBefore, guests, { instance }] = [
        await keys(),
        await hosted.guests(),
        await cluster.status(),
      ];
      await store(cluster, 'kept', { a: 'b' });
      const writer = Writer.ofConfigMaps(cluster.access);
      try {
        for (const name of SERVICES) {
          const [leader, before] = [await hosted.leader(name), writer.acknowledged.length];
          await hosted.system('delete', 'pod', leader);
          await eventually(async () => expect([leader, '']).not.toContain(await hosted.leader(name)));
          await hosted.untilAllReady(name, 2);
          expect(await logs()).toBe('hello\n');
          expect(writer.acknowledged.length).toBeGreaterThan(before);
        }
        const pods = await Promise.all(SERVICES.map((name) => hosted.leader(name)));
        await hosted.helm(
          'upgrade',
          'ebbtide',
          CHART,
          '--reset-then-reuse-values',
          '--set=settings.SCALE_MAX_NODES=7',
          '--wait',
        );
        await eventually(async () =>
          expect((await hosted.api.explain(cluster.name)).limits).toMatchObject({ maxNodes: 7 }),
        );
        await eventually(async () =>
          expect(await hosted.system('get', 'pods', ...pods, '--ignore-not-found')).toBe(''),
        );
        // A connection that is closed just as it is used again is all that a client of the services may see.
        expect(writer.failures.filter((message) => !/ECONNRESET|socket hang up|EPIPE/.test(message))).toEqual(
          [],
        );

        // kubectl 1.34 can wait for ever on an object that is made again under its name.
        const members = ['ebbtide-nats-0', 'ebbtide-etcd-0', 'ebbtide-vault-0'];
        await hosted.system('delete', 'pod', ...members, '--wait=false');
        await Promise.all([
          hosted.untilAllReady('etcd', 3),
          hosted.untilAllReady('nats', 3),
          hosted.untilAllReady('vault', 1),
        ]);
        await eventually(async () =>
          expect((await hosted.api.getSecret(cluster.name, { path: 'kept' })).entries).toHaveLength(1),
        );
      } finally {
        expect(await writer.missing()).toEqual([]);
      }
      expect(await logs()).toBe('hello\n');
      expect((await cluster.get('nodes')).items).toMatchObject([{ metadata: { uid: node.metadata.uid } }]);
      expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Running' } }]);
      expect([await hosted.guests(), guests.length]).toEqual([guests, 1]);
      expect(await cluster.status()).toMatchObject({ instance });
      expect(await keys()).toEqual(expect.arrayContaining(keysBefore));
    },
    LONG_MS,
  );

  it('tells of a missing permission in readiness and the log, until it is back', async () => {
    const log = hosted.followLog('cloud-controller');
    const { apiVersion, kind, rules } = await hosted.hostingJson(
      'role',
      '-n',
      NAMESPACE,
      'ebbtide-cloud-controller',
    );
    const patch = (kept: object[]) =>
      hosted.system(
        'patch',
        'role',
        'ebbtide-cloud-controller',
        '--type=merge',
        '--field-manager=helm',
        '-p',
        JSON.stringify({ apiVersion, kind, rules: kept }),
      );
    const leader = await hosted.leader('cloud-controller');
    await patch(rules.filter(({ resources }: any) => !resources.includes('leases')));
    try {
      const words = `update leases ebbtide-cloud-controller in ${NAMESPACE}`;
      await eventually(async () =>
        expect(await hosted.ops(leader, '/readyz')).toEqual({
          status: 503,
          body: expect.stringContaining(words),
        }),
      );
      await eventually(async () => expect(await log()).toContain(words));
    } finally {
      await patch(rules);
    }
    await hosted.untilAllReady('cloud-controller', 2);
  });

  it('gives the node back, sleeps and wakes', async () => {
    await cluster.kubectl('delete', 'pod', 'app');
    await cluster.untilAsleep();
    expect(await hosted.guests()).toEqual([]);
    await cluster.get('configmap', 'write-0');
  });

  it(
    'keeps every cluster through an uninstall and a new install',
    async () => {
      await hosted.ebb('cluster', 'down', cluster.name, '--wait');
      await hosted.helm('uninstall', 'ebbtide', '--wait');
      expect(await hosted.system('get', 'deployments,statefulsets', '-o', 'name')).toBe('');
      await hosted.helm('install', 'ebbtide', CHART, '--values', hosted.installed.values, '--wait');
      for (const service of ['scaler', 'node-market', 'secrets'])
        expect((await hosted.pods(service)).map(({ metadata }) => metadata.name)).toContain(
          await hosted.leader(service),
        );
      await hosted.ebb('cluster', 'up', cluster.name, '--wait');
      await cluster.get('configmap', 'write-0');
      expect((await hosted.api.getSecret(cluster.name, { path: 'kept' })).entries).toHaveLength(1);
    },
    LONG_MS,
  );

  it('erases a cluster whose home is deleted', async () => {
    await hosted.hosting(
      'delete',
      'namespaces',
      '-l',
      'ebbtide.dev/purpose=home',
      `--timeout=${patient(120)}s`,
    );
    expect(await hosted.placesOf(cluster.id)).toEqual([]);
  });
}
