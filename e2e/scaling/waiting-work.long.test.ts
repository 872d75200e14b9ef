import { expect } from '@jest/globals';
import { createAuthority, issue } from '@ebbtide/pki';
import { ANNOTATIONS } from '@ebbtide/sdk';
import { deployment, IMAGE, pod, type TestCluster } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { nodeDeployment, service } from '../support/node-pods';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const namespace = (name: string) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
const mounting = (source: object) => ({
  spec: { volumes: [{ name: 'data', ...source }] },
  container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
});
const explain = (cluster: TestCluster) => stack.ebb('explain', cluster.name);

topic('pods that no node helps', () => {
  const it = lane(stack, 'unrunnable', '--sleep-after', '2s', '--hold', '0', '--max-price', '0');

  it('let their cluster sleep, and are named without waking it', async (cluster) => {
    const refused = deployment('refused', 1);
    await eventually(() => cluster.get('serviceaccount', 'default'));
    await cluster.apply(namespace('full'));
    await cluster.kubectl('create', 'quota', 'none', '-n', 'full', '--hard=pods=0');
    // Admission control learns of a quota through a watch, and admits pods until then.
    await eventually(() =>
      expect(
        cluster.kubectl('run', 'probe', '-n', 'full', '--image', IMAGE, '--dry-run=server'),
      ).rejects.toThrow(/exceeded quota/),
    );
    await cluster.apply(
      pod('huge', { cpu: '99' }),
      pod('gated', { spec: { schedulingGates: [{ name: 'example.com/gate' }] } }),
      pod('picky', { spec: { nodeSelector: { gpu: 'yes' } } }),
      pod('unclaimed', mounting({ persistentVolumeClaim: { claimName: 'absent' } })),
      pod('priced-out'),
      { ...refused, metadata: { ...refused.metadata, namespace: 'full' } },
    );
    await cluster.untilAsleep();
    const text = await explain(cluster);
    for (const expected of [
      /default\/huge\n +No shape/,
      /default\/gated\n.*example.com\/gate/,
      /default\/picky\n +No shape suits it/,
      /default\/unclaimed\n.*absent does not exist/,
      /default\/priced-out\n.*max-price is 0/,
      /ReplicaSet full\/refused-\w+\n.*quota/,
      /The cluster is asleep/,
    ])
      expect(text).toMatch(expected);
    expect(await cluster.status()).toMatchObject({ reason: 'asleep' });
    expect(await cluster.claims()).toEqual([]);
  });

  it('wake it when a raised limit lets one run', async (cluster) => {
    await stack.api.updateCluster(cluster.name, { maxPricePerHour: 1_000 });
    await cluster.untilStatus({ load: { running: 1 } });
    expect((await cluster.status()).pendingWork).toBeUndefined();
    expect(await explain(cluster)).toMatch(
      /awake:\n +It holds a node.\n +Pod default\/priced-out has not finished/,
    );
  });

  it('are joined in the explanation by bound pods that do not run', async (cluster) => {
    const cpu = '10m';
    await cluster.apply(
      pod('pull', { cpu, container: { image: 'ebbtide.local/absent:1' } }),
      pod('crash', { cpu, script: 'exit 3' }),
      pod('mount', { cpu, ...mounting({ secret: { secretName: 'no-secret' } }) }),
      pod('config', { cpu, container: { envFrom: [{ configMapRef: { name: 'no-map' } }] } }),
      { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'odd' }, handler: 'odd' },
    );
    await eventually(() => cluster.apply(pod('sandbox', { cpu, spec: { runtimeClassName: 'odd' } })));
    await eventually(async () => {
      const { notRunning = [] } = await stack.api.explain(cluster.name);
      expect(
        Object.fromEntries(notRunning.map(({ pod: name, state, reason }) => [name, `${state} ${reason}`])),
      ).toEqual({
        'default/pull': expect.stringMatching(/^(ErrImagePull|ImagePullBackOff) .*absent:1/),
        'default/crash': expect.stringMatching(/ended with status 3/),
        'default/mount': expect.stringMatching(/^FailedMount .*no-secret/),
        'default/config': expect.stringMatching(/^CreateContainerConfigError .*no-map/),
        'default/sandbox': expect.stringMatching(/^FailedCreatePodSandBox .*odd/),
      });
    });
    expect(await explain(cluster)).toMatch(/default\/mount \(on unrunnable-node1\)\n +FailedMount/);
  });
});

topic("a helper's API", () => {
  const it = lane(stack, 'helped', '--sleep-after', '2s', '--hold', '0');
  const API = 'v1.adapter.example.com';

  async function install(cluster: TestCluster) {
    const ca = await createAuthority('adapter');
    const tls = await issue(ca, { hosts: ['adapter.default.svc'], usage: 'server' });
    const code = `import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
createServer(${JSON.stringify(tls)}, async (incoming, outgoing) => {
  const send = (body) => outgoing.setHeader('content-type', 'application/json').end(JSON.stringify(body));
  if (incoming.url.startsWith('/apis/')) return send({ kind: 'APIResourceList', groupVersion: 'adapter.example.com/v1', resources: [] });
  if (incoming.method === 'GET') return outgoing.writeHead(404).end();
  const { apiVersion, kind, request } = await json(incoming);
  send({ apiVersion, kind, response: { uid: request.uid, allowed: true } });
}).listen(8443);`;
    const startupProbe = { tcpSocket: { port: 8443 }, periodSeconds: 1, failureThreshold: 60 };
    const adapter = nodeDeployment('adapter', 1, code, { container: { startupProbe } });
    const client = { caBundle: btoa(ca.cert), service: { namespace: 'default', name: 'adapter' } };
    await cluster.apply(
      { ...adapter, metadata: { ...adapter.metadata, annotations: { [ANNOTATIONS.notDemand]: 'true' } } },
      service('adapter', 'adapter', [{ port: 443, targetPort: 8443 }]),
      {
        apiVersion: 'apiregistration.k8s.io/v1',
        kind: 'APIService',
        metadata: { name: API },
        spec: {
          group: 'adapter.example.com',
          version: 'v1',
          groupPriorityMinimum: 100,
          versionPriority: 100,
          ...client,
        },
      },
      {
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'ValidatingWebhookConfiguration',
        metadata: { name: 'pods' },
        webhooks: [
          {
            name: 'pods.example.com',
            clientConfig: client,
            namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'guarded' } },
            rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
            sideEffects: 'None',
            admissionReviewVersions: ['v1'],
          },
        ],
      },
      namespace('preview'),
      namespace('guarded'),
    );
  }

  it('holds up neither garbage collection nor quotas while it is down, and rents nothing', async (cluster) => {
    await install(cluster);
    await cluster.untilAsleep();
    await cluster.apply(deployment('owner', 0));
    await cluster.kubectl('create', 'quota', 'maps', '--hard=count/configmaps=5');
    await eventually(async () =>
      expect((await cluster.get('replicasets', '-l', 'app=owner')).items).toHaveLength(1),
    );
    await cluster.kubectl('delete', 'deployment', 'owner');
    await eventually(async () => {
      expect((await cluster.get('replicasets', '-l', 'app=owner')).items).toEqual([]);
      expect((await cluster.get('quota', 'maps')).status.used).toEqual({ 'count/configmaps': '1' });
    });
    expect(await cluster.claims()).toEqual([]);
  });

  it('gets a node while a namespace is deleted, and no longer', async (cluster) => {
    await cluster.kubectl('delete', 'namespace', 'preview', '--wait=false');
    await eventually(async () =>
      expect(await explain(cluster)).toMatch(
        new RegExp(`Namespace preview\\n.*APIService ${API}, which the pod default/adapter-`),
      ),
    );
    await cluster.untilStatus({ reason: 'asleep' }, 180_000);
    expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Released' } }]);
    expect(await cluster.kubectl('get', 'namespaces', '-o', 'name')).not.toContain('preview');
  });

  it("gets a node while its webhook refuses a Job's pods", async (cluster) => {
    await cluster.kubectl('create', 'job', 'once', '-n', 'guarded', '--image', IMAGE, '--', 'true');
    await eventually(
      async () =>
        expect((await cluster.get('job', 'once', '-n', 'guarded')).status).toMatchObject({ succeeded: 1 }),
      180_000,
    );
    await cluster.untilNoNodes();
  });
});
