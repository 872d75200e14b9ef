import { expect, it } from '@jest/globals';
import { homeNamespace } from '@ebbtide/sdk';
import { NAMESPACE } from '@ebbtide/testbed';
import { CHART, type Hosted } from '../support/hosted';
import { sh } from '../support/shell';

/** Sends NATS's text protocol from a pod, as that pod's user, and returns what comes back before the pong. */
const talkToNats = (lines: string, withCertificate = true) => `
  import { once } from 'node:events'; import { readFileSync as read } from 'node:fs'; import net from 'node:net'; import tls from 'node:tls';
  const host = 'ebbtide-nats.${NAMESPACE}.svc';
  const socket = net.connect(4222, host);
  await once(socket, 'data');
  const own = ${withCertificate} && { cert: read('/keys/own/tls.crt'), key: read('/keys/own/tls.key') };
  const secure = tls.connect({ socket, servername: host, ca: read('/keys/own/ca.crt'), ...own });
  secure.on('error', (error) => console.log(error.code)).write(${JSON.stringify(`CONNECT {"verbose":false}\r\n${lines}PING\r\n`)});
  secure.on('data', (data) => (console.log(String(data)), String(data).includes('PONG') && secure.destroy()));`;

export function installationScenarios(hosted: Hosted) {
  const as = (service: string) => `--as=system:serviceaccount:${NAMESPACE}:ebbtide-${service}`;

  it.concurrent('the chart passes its own test', async () => {
    expect(await hosted.helm('test', 'ebbtide', '--logs')).toMatch(
      /one leader[^]*tunnel port answer[^]*STUN answers/,
    );
  });

  it.concurrent.each([
    ['etcd.replicas=1', 'etcd.replicas must stay 3'],
    ['vault.storage.size=9Gi', 'vault.storage.size must stay 5Gi'],
    [
      'vault.external.url=https://a.example,vault.external.existingSecret=a,vault.external.ranges[0]=10.0.0.0/8',
      "vault.external.url can't be set",
    ],
  ])('an upgrade to %s is refused', async (value, message) => {
    await expect(
      hosted.helm(
        'upgrade',
        'ebbtide',
        CHART,
        '--reset-then-reuse-values',
        '--dry-run=server',
        '--set',
        value,
      ),
    ).rejects.toThrow(message);
  });

  it.concurrent("NATS takes only a service's certificate, and only for its own subjects", async () => {
    const [{ metadata }] = await hosted.pods('scaler');
    const lines = [
      'PUB ebb.v1.secrets.get 0\r\n\r\n',
      'SUB ebb.v1.secrets.set 1\r\n',
      'SUB _INBOX.gateway.> 2\r\n',
      'SUB _INBOX.scaler.mine 3\r\n',
      'PUB ebb.v1.node-market.zones 0\r\n\r\n',
    ];
    const said = await hosted.inPod(metadata.name, talkToNats(lines.join('')));
    expect(said.match(/(?<=Permissions Violation for )\w+ to "[^"]+"/g)).toEqual([
      'Publish to "ebb.v1.secrets.get"',
      'Subscription to "ebb.v1.secrets.set"',
      'Subscription to "_INBOX.gateway.>"',
    ]);
    expect(said).toContain('PONG');
    expect(await hosted.inPod(metadata.name, talkToNats('', false))).toMatch(/^ERR_SSL|^ECONNRESET/);
  });

  it.concurrent(
    "no service reaches the hosting cluster's other Secrets, or binds a role outside a home",
    async () => {
      const refused = (...args: string[]) => expect(hosted.hosting(...args)).rejects.toThrow(/forbidden/i);
      for (const service of ['gateway', 'control-plane', 'node-market', 'secrets']) {
        await refused(as(service), 'get', 'secrets', '-A');
        await refused(as(service), 'get', 'secret', '-n', NAMESPACE, 'ebbtide-authorities');
      }
      for (const name of ['ebbtide-store', 'backup-key'])
        await refused(as('gateway'), 'get', 'secret', '-n', NAMESPACE, name);
      const bind = (namespace: string) =>
        hosted.hosting(
          as('gateway'),
          'create',
          'rolebinding',
          'more',
          '-n',
          namespace,
          '--clusterrole=ebbtide-gateway-home',
          '--user=me',
          '--dry-run=server',
        );
      const home = homeNamespace(hosted.account);
      await bind(home);
      await expect(bind('kube-system')).rejects.toThrow("only in accounts' namespaces");
      await expect(
        hosted.hosting(
          as('gateway'),
          'label',
          'namespace',
          home,
          'pod-security.kubernetes.io/enforce-',
          '--dry-run=server',
        ),
      ).rejects.toThrow('restricted');
    },
  );

  it.concurrent("control-plane may delete PersistentVolumeClaims only in accounts' namespaces", async () => {
    const mayDelete = (service: string, namespace: string) =>
      hosted.hosting(as(service), 'auth', 'can-i', 'delete', 'persistentvolumeclaims', '-n', namespace).then(
        () => true,
        () => false,
      );
    const home = homeNamespace(hosted.account);
    expect(await mayDelete('control-plane', home)).toBe(true);
    expect(await mayDelete('control-plane', NAMESPACE)).toBe(false);
    expect(await mayDelete('gateway', home)).toBe(false);
    expect(await mayDelete('cloud-controller', home)).toBe(false);
  });

  it.concurrent("cloud-controller may store certificates only in accounts' namespaces", async () => {
    const store = (namespace: string) =>
      hosted.hosting(as('cloud-controller'), 'auth', 'can-i', 'patch', 'secrets', '-n', namespace);
    expect(await store(homeNamespace(hosted.account))).toBe('yes\n');
    await expect(store(NAMESPACE)).rejects.toThrow('ended with 1');
  });

  it.concurrent('the gateway serves the node bundle of its image', async () => {
    const listed = await hosted.system(
      'exec',
      'ebbtide-trial-0',
      '-c',
      'bidder',
      '--',
      'ls',
      '/app/guest-cache/sha256',
    );
    const url = `${hosted.installed.url}/v1/nodes/bundles/${listed.trim()}`;
    const fetched = await sh('sh', [
      '-c',
      'curl -fsS --cacert "$0" "$1" | sha256sum',
      hosted.installed.caFile,
      url,
    ]);
    expect(fetched).toBe(`${listed.trim()}  -\n`);
  });

  it.concurrent("a bidder's push reaches node-market through the gateway", async () => {
    const push = (procedure: string) =>
      hosted.http('POST', `/xrpc/${procedure}`, { token: 'forged', body: '{}' });
    expect(await push('com.publicdomainrelay.temp.market.submitBid')).toMatchObject({
      status: 401,
      body: { error: expect.any(String) },
    });
    expect(await push('com.example.other')).toMatchObject({
      status: 404,
      body: { error: 'MethodNotImplemented' },
    });
  });
}
