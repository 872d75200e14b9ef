import { createServer, type Server } from 'node:net';
import { clusterPath } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect } from '@jest/globals';
import type { Installation } from '../support/installation';
import { lane, topic } from '../support/lanes';
import { eventually } from '../support/shell';

export function wallScenarios(stack: Installation) {
  topic('a tenant who is admin', () => {
    const it = lane(stack, 'walls');
    let listener: Server | undefined;
    afterAll(() => void listener?.close());

    it('makes no call into the hosting network by a webhook, an APIService or a forged Node', async (cluster) => {
      let connections = 0;
      listener = createServer((socket) => void (connections++, socket.destroy()));
      const host = await stack.addressInHostingNetwork();
      await listen(listener, { host, port: 0 });
      const { port } = listener.address() as any;
      const refused = (...args: string[]) =>
        eventually(() =>
          expect(cluster.kubectl(...args)).rejects.toThrow(/Not reached|502|unable to handle|no endpoints/),
        );

      const metadata = { name: 'inside' };
      await cluster.apply(
        // With no provider id it would be deleted within seconds.
        { apiVersion: 'v1', kind: 'Node', metadata, spec: { providerID: 'other://inside' } },
        { apiVersion: 'v1', kind: 'Service', metadata, spec: { type: 'ExternalName', externalName: host } },
        { apiVersion: 'v1', kind: 'Service', metadata: { name: 'direct' }, spec: { ports: [{ port: 443 }] } },
        {
          ...{ apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', addressType: 'IPv4' },
          metadata: { name: 'direct', labels: { 'kubernetes.io/service-name': 'direct' } },
          endpoints: [{ addresses: [host] }],
          ports: [{ name: '', port }],
        },
        {
          apiVersion: 'v1',
          kind: 'Endpoints',
          metadata: { name: 'direct' },
          subsets: [{ addresses: [{ ip: host }], ports: [{ port }] }],
        },
        ...[
          { name: 'inside', port },
          { name: 'direct', port: 443 },
        ].map((service) => ({
          apiVersion: 'apiregistration.k8s.io/v1',
          kind: 'APIService',
          metadata: { name: `v1.${service.name}.example.com` },
          spec: {
            ...{
              group: `${service.name}.example.com`,
              version: 'v1',
              groupPriorityMinimum: 1,
              versionPriority: 1,
            },
            service: { namespace: 'default', ...service },
            insecureSkipTLSVerify: true,
          },
        })),
      );
      for (const [name, why] of Object.entries({ inside: 'unsupported service type', direct: 'Not reached' }))
        await eventually(async () =>
          expect(
            (await cluster.get('apiservice', `v1.${name}.example.com`)).status.conditions[0].message,
          ).toContain(why),
        );

      const status = {
        addresses: [{ type: 'InternalIP', address: host }],
        daemonEndpoints: { kubeletEndpoint: { Port: port } },
      };
      await cluster.kubectl('patch', 'node/inside', '--subresource=status', '-p', JSON.stringify({ status }));
      await refused('get', '--raw', '/api/v1/nodes/inside/proxy/healthz');

      const rules = [
        { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] },
      ];
      const webhook = {
        name: 'probe.example.com',
        rules,
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      };
      await cluster.apply({
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'ValidatingWebhookConfiguration',
        metadata,
        webhooks: [{ ...webhook, clientConfig: { url: `https://${host}:${port}/` } }],
      });
      await refused('create', 'configmap', 'x', '--dry-run=server');
      expect(connections).toBe(0);
    });

    it('gains nothing by forged headers, or by dots in the path', async (cluster) => {
      const token = /token: (\S+)/.exec(
        await stack.api.kubeconfig(cluster.name, { name: 'viewer', role: 'view' }),
      )![1];
      const base = clusterPath(stack.account, cluster.name);
      const headers = {
        ...{ 'x-remote-user': 'admin', 'x-remote-group': 'system:masters', 'x-remote-extra-scopes': 'all' },
        ...{
          'x-forwarded-for': '127.0.0.1',
          'x-forwarded-uri': '/',
          forwarded: 'for=127.0.0.1',
          'x-real-ip': '127.0.0.1',
        },
      };
      const statusOf = async (path: string, options = {}) =>
        (await stack.http('GET', path, { token, ...options })).status;
      expect(await statusOf(`${base}/api/v1/configmaps`)).toBe(200);
      expect(await statusOf(`${base}/api/v1/secrets`, { headers })).toBe(403);
      expect(await statusOf(`${base}/api/v1/secrets`, { headers, token: '' })).toBe(401);
      expect(await statusOf(`${base}/api/v1/secrets`, { headers: { 'impersonate-user': 'admin' } })).toBe(
        403,
      );
      for (const dots of ['..', '%2e%2e', '%2E%2E%2F..', '%252e%252e']) {
        expect(await statusOf(`/clusters/${stack.account}/${dots}/${cluster.name}/api`)).toBe(401);
        for (const path of [
          `${base}/api/v1/configmaps/${dots}/secrets`,
          `${base}/${dots}/${dots}/${dots}/v1/clusters`,
        ])
          expect(await statusOf(path)).toBeGreaterThanOrEqual(300);
      }
    });

    it('is told at once of a body or headers past their limits', async (cluster) => {
      const base = clusterPath(stack.account, cluster.name);
      const statuses = await Promise.all([
        stack.http('POST', '/v1/clusters', { body: JSON.stringify({ name: 'x'.repeat(70_000) }) }),
        stack.http('GET', '/v1/clusters', { headers: { 'x-long': 'x'.repeat(17_000) } }),
        stack.http('GET', `${base}/api?${'x'.repeat(17_000)}`),
      ]);
      expect(statuses.map(({ status }) => status)).toEqual([413, 431, 431]);
    });
  });
}
